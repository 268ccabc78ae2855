// The two exported graphs, chained. docs/exporting.md describes their inputs and outputs.
import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

ort.env.wasm.numThreads = 1;

// Gives a function from an ImageData and the smallest face, in pixels, to the aligner's outputs.
export async function loadModel(folder) {
  const detector = await ort.InferenceSession.create(`${folder}/detector.onnx`);
  const aligner = await ort.InferenceSession.create(`${folder}/aligner.onnx`);
  return async ({ data, width, height }, minFace) => {
    const image = new ort.Tensor("uint8", data, [height, width, 4]);
    const min_face = new ort.Tensor("float32", [minFace], []);
    const { boxes, rolls, hints } = await detector.run({ image, min_face });
    return aligner.run({ image, boxes, rolls, hints });
  };
}
