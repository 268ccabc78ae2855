// Draws each face's mesh on a photo or on the camera's frames.
const LONGEST_SIDE = 2048; // pixels. A larger photo is shrunk, which keeps it within a phone's memory
const MIN_FACE_IN_PHOTO = 40;
const MIN_FACE_ON_CAMERA = 80; // its faces are near, and twice the size is a quarter of the work
const IRIS_CENTRES = [468, 473]; // each is followed by four vertices of its rim

const [photo, camera, status, view] = ["photo", "camera", "status", "view"].map((id) =>
  document.getElementById(id),
);
const context = view.getContext("2d", { willReadFrequently: true });
const model = import("./faces.js")
  .then(({ loadModel }) => loadModel("model"))
  .catch((error) => {
    throw new Error(`The model cannot be loaded. See docs/exporting.md. (${error.message})`);
  });
let stream = null;
let queue = Promise.resolve();

function report(error) {
  status.textContent = error.message;
}

// A session runs one picture at a time, so each waits for the one before.
function show(source, width, height, minFace) {
  queue = queue.then(() => alignAndDraw(source, width, height, minFace)).catch(report);
  return queue;
}

async function alignAndDraw(source, width, height, minFace) {
  const findFaces = await model;
  const scale = Math.min(1, LONGEST_SIDE / Math.max(width, height));
  [view.width, view.height] = [width, height].map((side) => Math.ceil(side * scale));
  context.drawImage(source, 0, 0, view.width, view.height);
  const started = performance.now();
  const faces = await findFaces(context.getImageData(0, 0, view.width, view.height), minFace);
  const milliseconds = Math.round(performance.now() - started);

  const [count, vertices] = faces.mesh.dims;
  context.translate(0.5, 0.5); // pifa's (0, 0) is the centre of the first pixel
  for (let face = 0; face < count; face++) {
    const mesh = faces.mesh.data.subarray(face * vertices * 3, (face + 1) * vertices * 3);
    drawMesh(mesh, faces.triangles.data);
  }
  status.textContent = `${count} ${count === 1 ? "face" : "faces"} in ${milliseconds} ms`;
}

function drawMesh(mesh, triangles) {
  const at = (vertex) => [mesh[3 * vertex], mesh[3 * vertex + 1]];
  context.lineWidth = Math.max(0.5, view.width / view.clientWidth / 2);
  context.strokeStyle = "#0f9";
  context.beginPath();
  for (let i = 0; i < triangles.length; i += 3) {
    const [a, b, c] = [at(triangles[i]), at(triangles[i + 1]), at(triangles[i + 2])];
    const facesCamera = (b[0] - a[0]) * (c[1] - a[1]) < (b[1] - a[1]) * (c[0] - a[0]);
    if (facesCamera) trace([a, b, c]);
  }
  context.stroke();

  context.strokeStyle = "#f3c";
  context.beginPath();
  for (const centre of IRIS_CENTRES) trace([1, 2, 3, 4].map((step) => at(centre + step)));
  context.stroke();
}

// A canvas passes over a corner that is NaN, as an iris is when the model does not give it.
function trace(corners) {
  context.moveTo(...corners.at(-1));
  for (const corner of corners) context.lineTo(...corner);
}

async function showPhoto(file) {
  if (!file) return;
  stopCamera();
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not an image that this browser reads.`);
  });
  await show(bitmap, bitmap.width, bitmap.height, MIN_FACE_IN_PHOTO);
  bitmap.close();
}

async function runCamera() {
  camera.disabled = true;
  const own = await navigator.mediaDevices.getUserMedia({ video: true }).finally(() => {
    camera.disabled = false;
  });
  stream = own;
  camera.textContent = "Stop the camera";
  const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  video.srcObject = own;
  await video.play();
  while (stream === own) {
    await show(video, video.videoWidth, video.videoHeight, MIN_FACE_ON_CAMERA);
    await new Promise((resolve) => video.requestVideoFrameCallback(resolve));
  }
}

function stopCamera() {
  stream?.getTracks().forEach((track) => track.stop());
  stream = null;
  camera.textContent = "Start the camera";
}

model.then(() => (status.textContent = "Ready."), report);
photo.onchange = () => showPhoto(photo.files[0]).catch(report);
camera.onclick = () => (stream ? stopCamera() : runCamera().catch(report));
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  showPhoto(event.dataTransfer.files[0]).catch(report);
};
