"""The handler that a tutorial would give: FastAPI, Pillow and PyTorch.

python -m benchmarks.serving_baseline async|threads PORT
"""

import io
import sys

import numpy as np
import torch
import uvicorn
from fastapi import FastAPI, UploadFile
from PIL import Image

from tellapart.recipes.convnet.network import ConvNet, parse_layers
from tellapart.recipes.convnet.plan import EASY


def create_app(style):
    # The network of `train mnist --effort fast`. Only its speed is wanted, so it is left untrained.
    model = ConvNet(parse_layers(EASY["fast"].layers, 1), (1, 28, 28), 10, 0).eval()
    app = FastAPI()

    @torch.inference_mode()
    def answer(name, content):
        image = Image.open(io.BytesIO(content)).convert("L").resize((28, 28))
        pixels = torch.from_numpy(np.asarray(image, np.float32))
        confidence, label = model(pixels[None, None]).softmax(1)[0].max(0)
        return {"source": name, "label": str(label.item()), "confidence": confidence.item()}

    async def on_the_loop(files: list[UploadFile]):
        return {"predictions": [answer(file.filename, await file.read()) for file in files]}

    def in_threads(files: list[UploadFile]):
        return {"predictions": [answer(file.filename, file.file.read()) for file in files]}

    app.post("/predict")({"async": on_the_loop, "threads": in_threads}[style])
    return app


if __name__ == "__main__":
    uvicorn.run(create_app(sys.argv[1]), port=int(sys.argv[2]), log_level="error")
