// Run an export in onnxruntime-web, as WebAssembly on one thread. See runtime_client.py.
const fs = require("fs");
const ort = require("onnxruntime-web");

async function main(path, imagesPath, type, ...sides) {
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(fs.readFileSync(path), { executionProviders: ["wasm"] });
  const bytes = new Uint8Array(fs.readFileSync(imagesPath));
  const values = type === "uint8" ? bytes : new Float32Array(bytes.buffer);
  const shape = sides.map(Number);
  const size = shape.reduce((product, side) => product * side);
  const answers = [];
  const seconds = [];
  for (let start = 0; start < values.length; start += size) {
    const image = new ort.Tensor(type, values.slice(start, start + size), shape);
    const began = performance.now();
    const { probabilities, unfamiliarity } = await session.run({ image });
    seconds.push((performance.now() - began) / 1000);
    answers.push([[...probabilities.data], [...unfamiliarity.data]]);
  }
  console.log(JSON.stringify({ version: ort.env.versions.web, answers, seconds }));
}

main(...process.argv.slice(2));
