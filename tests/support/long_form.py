"""A workshop job: transformers' transcription of a recording of any length."""

import soundfile
import transformers


def segments(checkpoint, file, options):
    """(start, end, text) for each. `options` are those of `generate`, and a prompt as text."""
    processor = transformers.WhisperProcessor.from_pretrained(checkpoint)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint)
    samples, rate = soundfile.read(file, dtype="float32")
    # A short recording is padded to a window, and a long one is not cut.
    inputs = processor(samples, sampling_rate=rate, return_tensors="pt", truncation=False)
    if "prompt" in options:
        options["prompt_ids"] = processor.get_prompt_ids(options.pop("prompt"), return_tensors="pt")
    result = model.generate(**inputs, return_timestamps=True, return_segments=True, **options)
    return [
        (
            round(float(segment["start"]), 2),
            round(float(segment["end"]), 2),
            processor.decode(segment["tokens"], skip_special_tokens=True),
        )
        for segment in result["segments"][0]
    ]
