// Times one face in a browser, for exported.py: the exported aligner, and MediaPipe's FaceLandmarker.
const ROUNDS = 5;
const WARMING_ROUNDS = 3; // in which the browser is still compiling
const CALLS = 10;

// MediaPipe takes its pixels through WebGL, even with the CPU delegate. Without a GPU that is
// emulated and slow, so this clock stands still during every call of WebGL.
let inWebGl = 0;
const now = () => performance.now() - inWebGl;
for (const { prototype } of [WebGLRenderingContext, WebGL2RenderingContext]) {
  for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
    if (typeof value !== "function" || name === "constructor") continue;
    prototype[name] = function (...given) {
      const started = performance.now();
      const result = value.apply(this, given);
      inWebGl += performance.now() - started;
      return result;
    };
  }
}

// Each one's median milliseconds. They take turns, as a shared machine's speed drifts.
async function inTurns(calls) {
  const times = calls.map(() => []);
  for (let round = -WARMING_ROUNDS; round < ROUNDS; round++) {
    for (const [i, call] of calls.entries()) {
      const started = now();
      for (let n = 0; n < CALLS; n++) await call();
      if (round >= 0) times[i].push((now() - started) / CALLS);
    }
  }
  return times.map((own) => own.sort((a, b) => a - b)[(ROUNDS - 1) / 2]);
}

async function ourCalls(model, pixels, box) {
  const ort = await import("./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs");
  ort.env.wasm.numThreads = 1;
  const detector = await ort.InferenceSession.create(`${model}/detector.onnx`);
  const aligner = await ort.InferenceSession.create(`${model}/aligner.onnx`);
  const image = new ort.Tensor("uint8", pixels.data, [pixels.height, pixels.width, 4]);
  const floats = (values, shape) => new ort.Tensor("float32", values, shape);
  const given = { boxes: floats(box, [1, 4]), rolls: floats([0], [1]), hints: floats([], [0, 3]) };

  async function align({ boxes, rolls, hints }) {
    const { score } = await aligner.run({ image, boxes, rolls, hints });
    if (!(score.data[0] > 0.5)) throw new Error(`${model} sees no face`);
  }
  return {
    [`${model}, from its box`]: () => align(given),
    [`${model}, found and aligned`]: async () =>
      align(await detector.run({ image, min_face: floats([40], []) })),
  };
}

async function mediaPipeCalls(pixels) {
  const folder = "./node_modules/@mediapipe/tasks-vision";
  const { FaceLandmarker, FilesetResolver } = await import(`${folder}/vision_bundle.mjs`);
  const files = await FilesetResolver.forVisionTasks(`${folder}/wasm`);
  const baseOptions = { modelAssetPath: "face_landmarker.task", delegate: "CPU" };
  let milliseconds = 0;

  async function call(runningMode, outputFaceBlendshapes) {
    const options = { baseOptions, runningMode, outputFaceBlendshapes, numFaces: 1 };
    const landmarker = await FaceLandmarker.createFromOptions(files, options);
    return () => {
      const { faceLandmarks } =
        runningMode === "VIDEO"
          ? landmarker.detectForVideo(pixels, (milliseconds += 33))
          : landmarker.detect(pixels);
      if (!faceLandmarks.length) throw new Error("MediaPipe sees no face");
    };
  }
  // In a video, it goes on from the last frame's face, and does not run its detector.
  return {
    "FaceLandmarker, tracking": await call("VIDEO", true),
    "FaceLandmarker, tracking, without blendshapes": await call("VIDEO", false),
    "FaceLandmarker, found and aligned": await call("IMAGE", true),
  };
}

export async function measure(models, box, withMediaPipe) {
  const bitmap = await createImageBitmap(await (await fetch("photo.png")).blob());
  const context = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d");
  context.drawImage(bitmap, 0, 0);
  const pixels = context.getImageData(0, 0, bitmap.width, bitmap.height);
  const calls = withMediaPipe ? await mediaPipeCalls(pixels) : {};
  for (const model of models) Object.assign(calls, await ourCalls(model, pixels, box));
  const times = await inTurns(Object.values(calls));
  return Object.keys(calls).map((name, i) => [name, times[i]]);
}
