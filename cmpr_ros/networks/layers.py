"""Convolutional building blocks, and their folding for export."""

from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval, parametrize


class NormedConv(nn.Sequential):
    """A convolution that keeps or divides the size, then batch normalisation."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        padding = (kernel - stride + 1) // 2
        conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
        super().__init__(conv, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    """Two 3x3 convolutions beside a shortcut."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(NormedConv(width, width), nn.ReLU(), NormedConv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.body(x)).relu()


def fold(network: nn.Module) -> None:
    """Merge batch normalisation and adapters into the weights beside them. Outputs are kept."""
    network.eval()
    for module in list(network.modules()):
        if isinstance(module, NormedConv) and len(module) == 2:
            conv, norm = module
            assert isinstance(conv, nn.Conv2d)
            assert isinstance(norm, nn.BatchNorm2d)
            module[0] = fuse_conv_bn_eval(conv, norm).requires_grad_()
            del module[1]
        elif parametrize.is_parametrized(module):
            parametrize.remove_parametrizations(module, "weight")
