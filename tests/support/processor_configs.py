"""The processor configs of GenAI's multimodal folders, with the settings of published ones."""

IMAGE_FILE = "processor_config.json"
SOUND_FILE = "audio_processor_config.json"
HALVES = {"mean": [0.5] * 3, "std": [0.5] * 3}


def step(kind, inputs=None, **attrs):
    operation = {"name": kind.lower(), "type": kind}
    if inputs:
        operation["inputs"] = inputs
    if attrs:
        operation["attrs"] = attrs
    return {"operation": operation}


def image_config(*steps, **others):
    return {"processor": {"name": "images", "transforms": list(steps), **others}}


def sound_config(*steps, **others):
    return {"feature_extraction": {"sequence": list(steps), **others}}


def phi4_sound_attrs():
    attrs = {"audio_compression_rate": 8}
    for suffix, share in [("", 1), ("_8k", 2)]:
        hop = {"hop_length": 160 // share}
        stft = {"n_fft": 512 // share, "frame_length": 400 // share, "win_fn": "hamming", **hop}
        mel = {"chunk_size": 30, "n_fft": 512, "n_mel": 80, "feature_first": 0, "no_padding": 1}
        attrs |= {f"stft_normal{suffix}/{key}": value for key, value in stft.items()}
        attrs |= {f"logmel{suffix}/{key}": value for key, value in (mel | hop).items()}
    return attrs


def processor_files(model_type):
    """Each file's name and contents, fresh, so that a test may change them."""
    decode = step("DecodeImage", color_space="RGB")
    if model_type == "phi3v":
        transform = step("Phi3ImageTransform", num_crops=4, num_img_tokens=144)
        steps = [step("DecodeImage", color_space="BGR"), step("ConvertRGB"), transform]
        return {IMAGE_FILE: image_config(*steps)}
    if model_type == "gemma3":
        steps = [
            step("Resize", interpolation="CUBIC", width=896, height=896, keep_aspect_ratio=0),
            step("Rescale"),
            step("Normalize", **HALVES),
            step("Permute3D", dims=[2, 0, 1]),
        ]
        return {IMAGE_FILE: image_config(decode, *steps)}
    if model_type == "qwen2_5_vl":
        patches = {"patch_size": 14, "merge_size": 2}
        area = {"min_pixels": 3136, "max_pixels": 12845056}
        clip = {
            "mean": [0.48145466, 0.4578275, 0.40821073],
            "std": [0.26862954, 0.26130258, 0.27577711],
        }
        steps = [
            step("ConvertRGB"),
            step("Resize", width=540, height=360, smart_resize=1, **area, **patches),
            step("Rescale", rescale_factor=1 / 255),
            step("Normalize", **clip, qwen2_5_vl=1),
            step("PatchImage", temporal_patch_size=2, **patches),
        ]
        return {IMAGE_FILE: image_config(decode, *steps)}
    assert model_type == "phi4mm", model_type
    tile = {"dyhd_base_resolution": 448}
    pixels_and_mask = [":0", "phi4visiondynamicpreprocess:1"]
    steps = [
        step("Phi4VisionDynamicPreprocess", dynamic_hd=36, **tile),
        step("Rescale", [":0"]),
        step("Normalize", **HALVES),
        step("Phi4VisionProcessor", pixels_and_mask, interpolation="CUBIC", **tile),
    ]
    sound_steps = [
        step("AudioDecoderEx", target_sample_rates=[8000, 16000]),
        step("Phi4AudioEmbed", **phi4_sound_attrs()),
    ]
    return {
        IMAGE_FILE: image_config(decode, *steps, output_aligner="phi4-vision-aligner"),
        SOUND_FILE: sound_config(*sound_steps, output_aligner="phi4-audio-aligner"),
    }
