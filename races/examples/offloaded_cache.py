"""transformers 5.17 fetches an offloaded cache back before it has left the GPU. Give --mended to add the wait."""

import sys

import torch
import transformers

if "--mended" in sys.argv:
    # [mend]
    prefetch = transformers.cache_utils.CacheLayerMixin.prefetch

    def wait_and_prefetch(layer: object) -> None:
        torch.cuda.current_stream().wait_stream(torch.cuda.default_stream())
        prefetch(layer)

    transformers.cache_utils.CacheLayerMixin.prefetch = wait_and_prefetch
    # [/mend]

# [generate]
config = transformers.LlamaConfig(hidden_size=1024, num_hidden_layers=2, num_attention_heads=8, vocab_size=1000)
model = transformers.LlamaForCausalLM(config).cuda().eval()
prompt = torch.randint(3, 1000, (8, 2000), device="cuda")
options = {"max_new_tokens": 4, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
options |= {"attention_mask": torch.ones_like(prompt), "pad_token_id": 0}
offloaded = model.generate(prompt, cache_implementation="offloaded", **options)
# [/generate]

expected = model.generate(prompt, **options)
print("The logits are", "right." if all(map(torch.allclose, offloaded.logits, expected.logits)) else "wrong.")
