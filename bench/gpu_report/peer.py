"""Times PyTorch's operators and transformers' Whisper on the shapes of the GPU report.

The model gets ready log-mels and gives no times, so it does less than melisma does beside it.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import torch
import transformers

TOKENS = 100
# Mels, width, encoder layers and decoder layers.
SHAPES = {
    "large-v3": (128, 1280, 32, 32),
    "turbo": (128, 1280, 32, 4),
    "miniature": (80, 128, 2, 2),
}


def best_seconds(device: torch.device, work: Callable[[], object], repeats: int) -> float:
    """The best of some runs, after one that warms up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - start)
    return min(times[1:])


def median_filter(x: torch.Tensor, width: int) -> torch.Tensor:
    """As openai/whisper does it without Triton."""
    padded = torch.nn.functional.pad(x, (width // 2, width // 2), mode="reflect")
    return padded.unfold(-1, width, 1).sort()[0][..., width // 2]


def time_operators(device: torch.device) -> None:
    rand = partial(torch.rand, device=device)
    x, y, out = (rand(8192, 2048) for _ in range(3))
    operators: dict[str, Callable[[], object]] = {
        "add [8192, 2048]": partial(torch.add, x, y, out=out),
        "tanh [8192, 2048]": partial(torch.tanh, x, out=out),
        "median_filter [16, 224, 1500] width=7": partial(median_filter, rand(16, 224, 1500), 7),
        "mel_filter_bank [513, 30000] nfilter=128": partial(
            torch.matmul, rand(128, 513), rand(513, 30000)
        ),
    }
    for name, work in operators.items():
        print(f"{name:48} {best_seconds(device, work, 5) * 1e6:11.2f} us", flush=True)


def transcribe(model: torch.nn.Module, log_mels: torch.Tensor) -> None:
    encoded = model.get_encoder()(log_mels)
    tokens = torch.zeros(len(log_mels), 4, dtype=torch.long, device=log_mels.device)
    cache = None
    for _ in range(TOKENS):
        step = model(encoder_outputs=encoded, decoder_input_ids=tokens, past_key_values=cache)
        tokens, cache = step.logits[:, -1:].argmax(-1), step.past_key_values


def time_shape(device: torch.device, name: str, batches: list[int]) -> None:
    mels, width, encoder_layers, decoder_layers = SHAPES[name]
    config = transformers.WhisperConfig(
        vocab_size=51866,
        num_mel_bins=mels,
        d_model=width,
        encoder_layers=encoder_layers,
        decoder_layers=decoder_layers,
        encoder_attention_heads=width // 64,
        decoder_attention_heads=width // 64,
        encoder_ffn_dim=4 * width,
        decoder_ffn_dim=4 * width,
    )
    dtype = torch.float16 if device.type == "cuda" else torch.float32
    with device:
        model = transformers.WhisperForConditionalGeneration(config).to(dtype).eval()
    for batch in batches:
        log_mels = torch.rand(batch, mels, 3000, device=device, dtype=dtype)
        seconds = best_seconds(device, partial(transcribe, model, log_mels), 1)
        print(f"{name}, {dtype}, batch {batch}: {30 * batch / seconds:.1f}x real time", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", help="melisma's name for it; all but CUDA's mean the CPU here")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, required=True)
    parser.add_argument("--batches", nargs="+", type=int, required=True)
    arguments = parser.parse_args()
    device = torch.device(arguments.device if arguments.device.startswith("cuda") else "cpu")
    print(f"PyTorch {torch.__version__} and transformers {transformers.__version__} on {device}")
    with torch.inference_mode():
        time_operators(device)
        for name in arguments.shapes:
            time_shape(device, name, arguments.batches)


if __name__ == "__main__":
    main()
