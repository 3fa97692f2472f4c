"""The workshop's job for SmolVLM: what transformers answers to conversations with images."""

import torch
import transformers

from support.makers import load


@torch.no_grad()
def answers(checkpoint, conversations, new_tokens):
    """Each conversation is its messages and its images."""
    model = load(checkpoint)
    processor = transformers.Idefics3Processor.from_pretrained(checkpoint)
    results = []
    for messages, images in conversations:
        prompt = processor.apply_chat_template(messages, add_generation_prompt=True)
        inputs = processor(text=prompt, images=images or None, return_tensors="pt")
        output = model.generate(
            **inputs, max_new_tokens=new_tokens, output_logits=True, return_dict_in_generate=True
        )
        length = inputs["input_ids"].shape[1]
        tokens = output.sequences[0, length:].tolist()
        results.append(
            {
                "prompt": prompt,
                "prompt_tokens": length,
                "tokens": tokens,
                "text": processor.decode(tokens, skip_special_tokens=True),
                "logits": torch.cat(output.logits).numpy(),
            }
        )
    return results
