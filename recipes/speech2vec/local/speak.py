"""Speaks the dictionaries, and writes one job's part of a Kaldi data folder and its CTM. No audio is kept."""

import argparse
import struct
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from dictionary_text import utterances
from scipy import fft, signal
from voices import espeak, flite

# The engine, its voice, and how much faster it is played back, which moves its pitch and its formants.
VOICES = {
    "kal": (flite, "kal16", 1.0),
    "kal-low": (flite, "kal16", 0.9),
    "kal-high": (flite, "kal16", 1.125),
    "espeak": (espeak, "en-us", 1.0),
    "espeak-f3": (espeak, "en-us+f3", 1.0),
    "espeak-m2": (espeak, "en-us+m2", 1.0),
}
SLOW_VOICES = {name: (flite, name, 1.0) for name in ("slt", "rms", "awb")}
WORDS_PER_UTTERANCE = 150
TUNING_ONE_IN = 16
FFT_SIZE, FILTERS, CEPSTRA = 512, 23, 13


@cache
def analysis(hop: int) -> tuple[np.ndarray, np.ndarray]:
    """A window, and mel filters with pre-emphasis, for audio of 100 hops a second."""
    hertz = np.arange(FFT_SIZE // 2 + 1) * 100 * hop / FFT_SIZE
    edges = np.linspace(*np.log1p(np.array([20, 7000]) / 700), FILTERS + 2)
    filters = np.maximum(0, 1 - np.abs(np.log1p(hertz / 700)[:, None] - edges[1:-1]) / (edges[1] - edges[0]))
    emphasis = np.abs(1 - 0.97 * np.exp(-2j * np.pi * hertz / 16000)) ** 2
    window = np.hanning(min(FFT_SIZE, hop * 5 // 2))
    return window.astype(np.float32), (filters * emphasis[:, None]).repeat(2, axis=0).astype(np.float32)


def mfcc(samples: np.ndarray, hop: int) -> np.ndarray:
    """Frame t is centred on the middle of hop t."""
    window, filters = analysis(hop)
    padded = np.pad(samples, ((len(window) - hop) // 2, len(window)))
    frames = np.lib.stride_tricks.sliding_window_view(padded, len(window))[::hop][: len(samples) // hop]
    parts = fft.rfft(frames * window, FFT_SIZE).view(np.float32)
    return fft.dct(np.log(np.square(parts, out=parts) @ filters + 1), norm="ortho")[:, :CEPSTRA]


@cache
def noises() -> np.ndarray:
    """White, and two that are more and more of a rumble."""
    white = np.random.default_rng(0).standard_normal(1 << 22)
    coloured = [signal.lfilter([1], [1, -pole], white) for pole in (0, 0.7, 0.9)]
    return np.array([noise / noise.std() for noise in coloured], np.float32)


def say(phrases: list[list[str]], voice: str, rng: np.random.Generator):
    """The features of an utterance, and each word with its first frame and its end."""
    engine, name, playback = (VOICES | SLOW_VOICES)[voice]
    noise, level = noises()[rng.integers(3)], 10 ** (-rng.uniform(15, 35) / 20)
    features, words, done = [], [], 0
    for phrase in phrases:
        samples, sample_rate, timed = engine(name, phrase, rng.uniform(0.85, 1.2) / playback)
        hop, samples = round(sample_rate * playback / 100), samples.astype(np.float32)
        if not timed:
            continue
        loudness = np.sqrt(samples @ samples / len(samples))
        samples += noise[rng.integers(len(noise) - len(samples)) :][: len(samples)] * np.float32(
            level * loudness
        )
        features.append(mfcc(samples, hop))
        words += [(word, *(done + round(time * sample_rate / hop) for time in span)) for word, *span in timed]
        done += len(features[-1])
    return np.concatenate(features), words


def write_compressed(archive, features: np.ndarray) -> None:
    """Kaldi's matrix of two bytes a number."""
    least, span = features.min(), np.ptp(features)
    archive.write(b"\0BCM2 " + struct.pack("<ffii", least, span, *features.shape))
    archive.write(np.rint((features - least) * (65535 / span)).astype("<u2").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("job", type=int)
    parser.add_argument("jobs", type=int)
    parser.add_argument("--voices", nargs="+", choices=VOICES | SLOW_VOICES, default=list(VOICES))
    parser.add_argument(
        "--tuning", action="store_true", help="the sixteenth of the text that is otherwise left out"
    )
    parser.add_argument("--utterances", type=int, help="stop after this many")
    options = parser.parse_args()
    texts = (
        (number, phrases)
        for number, phrases in enumerate(utterances(WORDS_PER_UTTERANCE))
        if (number % TUNING_ONE_IN == 0) == options.tuning
    )
    options.folder.mkdir(parents=True, exist_ok=True)
    ark, scp, utt2spk, ctm = (
        options.folder / f"{name}.{options.job}" for name in ("ark", "feats.scp", "utt2spk", "ctm")
    )
    with (
        ark.open("wb") as archive,
        scp.open("w") as script,
        utt2spk.open("w") as speakers,
        ctm.open("w") as times,
    ):
        for number, phrases in islice(texts, options.job - 1, options.utterances, options.jobs):
            rng = np.random.default_rng(number)
            voice = rng.choice(options.voices)
            name, (features, words) = f"{voice}_{number:06}", say(phrases, voice, rng)
            archive.write(f"{name} ".encode())
            print(name, f"{ark}:{archive.tell()}", file=script)
            write_compressed(archive, features)
            print(name, voice, file=speakers)
            for word, start, end in words:
                print(name, 1, start / 100, (end - start) / 100, word, file=times)


if __name__ == "__main__":
    main()
