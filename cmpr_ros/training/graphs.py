"""Torch modules as compact ONNX graphs, and the way back."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from timm.layers import Attention
from torch import Tensor, nn

from cmpr_ros.arrays import Array
from cmpr_ros.training.int8 import DOMAIN, in_int8

OPSET = 20
LARGE = 1024
"""Weights with more values than this are stored in fewer bits."""
LEVELS = 63
"""Seven bits: x86 CPUs without VNNI overflow when they multiply full bytes."""


def write_graphs(
    module: nn.Module, example: Tensor, outputs: list[str], folder: Path, name: str
) -> None:
    """NAME.onnx computes in float and NAME.int8.onnx in int8. Both read NAME.weights."""
    model = _traced(module, example, outputs)
    state = {key: value.numpy() for key, value in module.state_dict().items()}
    names = {value.tobytes(): key for key, value in state.items()}
    names |= {value.T.tobytes(): f"{key}.T" for key, value in state.items() if value.ndim == 2}
    multiplied = {node.input[1] for node in model.graph.node if node.op_type == "MatMul"}

    stored, unpacking, quantised = [], [], {}
    for tensor in model.graph.initializer:
        value = numpy_helper.to_array(tensor)
        # Weights go by their torch names, so that fine-tuning can read them back.
        key = f"torch:{names.pop(value.tobytes(), tensor.name)}"
        if value.dtype != np.float32:
            stored.append(tensor)
        elif tensor.name in multiplied and value.ndim == 2 and value.size > LARGE:
            scale = np.maximum(np.abs(value).max(axis=0), 1e-12) / LEVELS
            stored.append(numpy_helper.from_array(np.round(value / scale).astype(np.int8), key))
            stored.append(numpy_helper.from_array(scale.astype(np.float32), f"{key}:scale"))
            unpacking.append(
                helper.make_node("Cast", [key], [f"{key}:float"], to=TensorProto.FLOAT)
            )
            unpacking.append(
                helper.make_node("Mul", [f"{key}:float", f"{key}:scale"], [tensor.name])
            )
            quantised[tensor.name] = key
        else:
            stored.append(
                numpy_helper.from_array(value.astype("f2" if value.size > LARGE else "f4"), key)
            )
            unpacking.append(helper.make_node("Cast", [key], [tensor.name], to=TensorProto.FLOAT))

    def assembled(nodes: list[onnx.NodeProto]) -> onnx.ModelProto:
        for node in nodes:
            del node.metadata_props[:]  # Stack traces, with the paths of this computer.
        graph = helper.make_graph(nodes, name, model.graph.input, model.graph.output, stored)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    plain = assembled([*unpacking, *model.graph.node])
    onnx.save(
        plain, folder / f"{name}.onnx", save_as_external_data=True, location=f"{name}.weights"
    )
    (folder / f"{name}.weights").chmod((folder / f"{name}.onnx").stat().st_mode)
    if quantised:
        stored = list(plain.graph.initializer)
        vectors = {tensor.name for tensor in model.graph.initializer if len(tensor.dims) == 1}
        heads = {n: m.num_heads for n, m in module.named_modules() if isinstance(m, Attention)}
        nodes = in_int8(plain.graph.node, outputs, quantised, vectors, heads)
        (folder / f"{name}.int8.onnx").write_bytes(assembled(nodes).SerializeToString())


def read_weights(path: Path) -> dict[str, Array]:
    """The weights in a graph, by their torch names."""
    arrays = {t.name: numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}
    weights = {}
    for key, value in arrays.items():
        if key.startswith("torch:") and not key.endswith(":scale"):
            value = value.astype(np.float32) * arrays.get(f"{key}:scale", np.float32(1))
            weights[key.removeprefix("torch:").removesuffix(".T")] = (
                value.T if key.endswith(".T") else value
            )
    return weights


def _traced(module: nn.Module, example: Tensor, outputs: list[str]) -> onnx.ModelProto:
    for logger in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.eval(),
            (torch.cat([example, example]),),
            input_names=["input"],
            output_names=outputs,
            dynamic_shapes=({0: "batch"},),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    return program.model_proto
