import onnx

text = """<ir_version: 8, opset_import: ["" : 17]>
square (float[2, 2] x) => (float[2, 2] y) { product = MatMul(x, x) y = Relu(product) }"""
onnx.save(onnx.parser.parse_model(text), "model.onnx")
