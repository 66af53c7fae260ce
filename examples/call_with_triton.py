"""Call the published classifier with Triton's own client, which needs nothing of tensorwire.

pip install 'tritonclient[grpc]'
python examples/call_with_triton.py ADDRESS PIXELS.json
"""

import json
import sys
from pathlib import Path

import numpy as np
import tritonclient.grpc as triton

address, file = sys.argv[1:]
pixels = np.array(json.loads(Path(file).read_text()), "float32")
with triton.InferenceServerClient(address) as client:
    (parameter,) = client.get_model_metadata("digits").inputs
    given = triton.InferInput(parameter.name, pixels.shape, parameter.datatype)
    given.set_data_from_numpy(pixels)
    print("tritonclient reads", client.infer("digits", [given]).as_numpy("digit"))
