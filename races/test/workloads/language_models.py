"""transformers' Trainer and generate, on tiny random models, in which the checker must find nothing."""

import tempfile

import corpus_harness
from corpus_harness import LISTING, program
from workloads import host_waits

if not LISTING:
    import torch
    import transformers


@program(alone=True)
def torch_trainer():
    """Every batch is the same, so the loss must fall."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=128, **sizes))
    samples = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(3, 128, (4, 16))]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            output_dir=folder,
            max_steps=3,
            per_device_train_batch_size=4,
            learning_rate=1e-2,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            accelerator_config={"non_blocking": True},
        )
        trainer = transformers.Trainer(model=model, args=arguments, train_dataset=samples, eval_dataset=samples)
        trainer.train()
        last_loss = trainer.evaluate()["eval_loss"]
    assert last_loss < trainer.state.log_history[0]["loss"]
    assert model.device.type == "cuda"


@program(alone=True)
def torch_generate():
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=128, n_positions=32, n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
    model = transformers.GPT2LMHeadModel(config).cuda().eval()
    prompt = torch.randint(1, 128, (2, 4), device="cuda")
    options = {"min_new_tokens": 6, "max_new_tokens": 6, "do_sample": False, "pad_token_id": 0}
    first, second = (model.generate(prompt, attention_mask=torch.ones_like(prompt), **options) for _ in range(2))
    assert first.shape == (2, 10)
    assert torch.equal(first[:, :4], prompt)
    assert torch.equal(first, second)


if __name__ == "__main__":
    host_waits.skip_if_asked()
    corpus_harness.main()
