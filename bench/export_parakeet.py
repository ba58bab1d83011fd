"""Writes Parakeet as onnx-asr reads it, in f32 and in onnxruntime's dynamic int8, for race.py.

pip install torch transformers onnx onnxruntime
python bench/export_parakeet.py FOLDER
"""

import json
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

torch = import_module("torch")
onnx = import_module("onnx")

REPOSITORY = "nvidia/parakeet-tdt-0.6b-v3"


def export(
    model: Any, forward: Any, inputs: dict[str, Any], outputs: list[str], path: Path
) -> None:
    """An input called audio_signal may have any length. The weights go to a file beside `path`."""
    module = torch.nn.Module()
    module.model, module.forward = model, forward
    with tempfile.TemporaryDirectory() as scratch:
        loose = Path(scratch, path.name)
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            str(loose),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={"audio_signal": {2: "frames"}} if "audio_signal" in inputs else None,
            dynamo=False,
        )
        onnx.save(onnx.load(loose), path, save_as_external_data=True, location=f"{path.name}.data")
    import_module("onnxruntime.quantization").quantize_dynamic(
        path, path.with_suffix(".int8.onnx"), op_types_to_quantize=["MatMul", "Gemm", "LSTM"]
    )


def main(folder: Path) -> None:
    transformers = import_module("transformers")
    model = transformers.ParakeetForTDT.from_pretrained(REPOSITORY, attn_implementation="eager")
    decoder = model.decoder
    # As products they are quantised too, and run faster.
    for layer in model.encoder.layers:
        for conv in (layer.conv.pointwise_conv1, layer.conv.pointwise_conv2):
            conv.weight.data = conv.weight.data[:, :, 0].T.contiguous()
            conv.forward = lambda x, conv=conv: (x.transpose(1, 2) @ conv.weight).transpose(1, 2)

    def encode(features: Any, length: Any) -> tuple[Any, Any]:
        hidden = model.encoder(features.transpose(1, 2)).last_hidden_state
        return model.encoder_projector(hidden).transpose(1, 2), (length + 7) // 8

    def step(encoded: Any, token: Any, count: Any, h: Any, c: Any) -> tuple[Any, Any, Any]:
        out, (h, c) = decoder.lstm(decoder.embedding(token * count), (h, c))
        return model.joint(decoder.decoder_projector(out), encoded.transpose(1, 2)), h, c

    folder.mkdir(parents=True)
    mels, width = model.config.encoder_config.num_mel_bins, model.config.decoder_hidden_size
    heard = {"audio_signal": torch.zeros(1, mels, 200), "length": torch.tensor([200])}
    export(model, encode, heard, ["outputs", "encoded_lengths"], folder / "encoder-model.onnx")
    state = {
        "encoder_outputs": torch.zeros(1, width, 1),
        "targets": torch.tensor([[0]]),
        "target_length": torch.tensor([1]),
    } | {f"input_states_{i}": torch.zeros(decoder.lstm.num_layers, 1, width) for i in (1, 2)}
    outputs = ["outputs", "output_states_1", "output_states_2"]
    export(model, step, state, outputs, folder / "decoder_joint-model.onnx")

    tokenizer = transformers.AutoTokenizer.from_pretrained(REPOSITORY)
    pieces = [*tokenizer.convert_ids_to_tokens(range(model.config.blank_token_id)), "<blk>"]
    lines = "".join(f"{piece} {number}\n" for number, piece in enumerate(pieces))
    (folder / "vocab.txt").write_text(lines, encoding="utf-8")
    (folder / "config.json").write_text(json.dumps({"features_size": mels}))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
