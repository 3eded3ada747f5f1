"""A traced graph's nodes, rewritten into onnxruntime's fused int8 operators."""

from collections.abc import Collection, Mapping, Sequence

from onnx import NodeProto, helper

DOMAIN = "com.microsoft"


def in_int8(
    nodes: Sequence[NodeProto],
    outputs: Collection[str],
    quantised: Mapping[str, str],
    vectors: Collection[str],
    heads: Mapping[str, int],
) -> list[NodeProto]:
    """The same function, computed from the stored int8 matrices.

    `quantised` gives each matrix's stored name, `vectors` are the one-dimensional weights, and
    `heads` counts the heads of each plain attention layer, by its torch name.
    """
    readers: dict[str, list[NodeProto]] = {}
    for node in nodes:
        for name in node.input:
            readers.setdefault(name, []).append(node)

    def following(value: str, operation: str) -> tuple[str, str]:
        """The vector that is all that happens to a value next, and the result. Or nothing."""
        node, *others = readers.get(value, [NodeProto()])
        fits = not others and node.op_type == operation and node.input[1] in vectors
        return (node.input[1], node.output[0]) if fits and value not in outputs else ("", value)

    products = {
        quantised[node.input[1]]: node
        for node in nodes
        if node.op_type == "MatMul" and node.input[1] in quantised
    }
    replacements: dict[str, list[NodeProto]] = {}
    for key, node in products.items():
        bias, result = following(node.output[0], "Add")
        layer = key.removeprefix("torch:").removesuffix(".qkv.weight.T")
        if layer in heads and bias:
            result = products[key.replace(".qkv.", ".proj.")].input[0]
            replacements[result] = _attention(node.input[0], key, bias, heads[layer], result)
        else:
            gain, result = following(result, "Mul") if bias else ("", result)
            replacements[result] = _product(node.input[0], key, bias, gain, result)
    return _needed([new for n in nodes for new in replacements.get(n.output[0], [n])], outputs)


def _product(source: str, key: str, bias: str, gain: str, result: str) -> list[NodeProto]:
    """(source @ matrix + bias) * gain. The gain goes into constants that are folded on loading."""
    constants = [f"{key}:scale", bias]
    scaled = [helper.make_node("Mul", [c, gain], [f"{c}:gained"]) for c in constants if gain]
    scale, bias = [node.output[0] for node in scaled] or constants
    inputs = [source, key, scale, "", bias]
    return [*scaled, helper.make_node("DynamicQuantizeMatMul", inputs, [result], domain=DOMAIN)]


def _attention(source: str, key: str, bias: str, heads: int, result: str) -> list[NodeProto]:
    values, step, zero = (f"{key}:input_{part}" for part in ("values", "step", "zero"))
    inputs = [values, key, bias, step, f"{key}:scale", "", zero]
    return [
        helper.make_node("DynamicQuantizeLinear", [source], [values, step, zero]),
        helper.make_node("QAttention", inputs, [result], domain=DOMAIN, num_heads=heads),
    ]


def _needed(nodes: list[NodeProto], outputs: Collection[str]) -> list[NodeProto]:
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(node.input)
            kept.append(node)
    return kept[::-1]
