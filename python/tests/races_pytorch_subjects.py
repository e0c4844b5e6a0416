"""PyTorch programs that lack one wait. Usage: races_pytorch_subjects.py NAME [ARGUMENT ...]"""

import linecache
import sys

import torch


def layers():
    return torch.nn.Sequential(*[torch.nn.Linear(512, 512) for _ in range(8)]).cuda()


def hook():
    model, side = layers(), torch.cuda.Stream()
    copies = {parameter: torch.empty(parameter.shape).pin_memory() for parameter in model.parameters()}

    def offload(parameter):
        with torch.cuda.stream(side):
            copies[parameter].copy_(parameter.grad, non_blocking=True)

    for parameter in model.parameters():
        parameter.register_post_accumulate_grad_hook(offload)
    loss = model(torch.randn(2048, 512, device="cuda")).sum()
    loss.backward()
    torch.cuda.synchronize()


def early_optimizer():
    """A side stream changes the weights while the backward pass reads them."""
    model, side = layers(), torch.cuda.Stream()
    loss = model(torch.randn(64, 512, device="cuda")).sum()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for parameter in model.parameters():
            parameter.data.mul_(0.9)
    loss.backward()
    torch.cuda.synchronize()


def _leave_out_wait(text):
    def unless_called_there(original):
        def wait(stream, awaited):
            caller = sys._getframe(1)
            if text not in linecache.getline(caller.f_code.co_filename, caller.f_lineno):
                original(stream, awaited)

        return wait

    # Under this name, the reports take the wrapper for a library's.
    for name in ("wait_event", "wait_stream"):
        wait = unless_called_there(getattr(torch.cuda.Stream, name))
        wait.__code__ = wait.__code__.replace(co_filename=torch.cuda.streams.__file__)
        setattr(torch.cuda.Stream, name, wait)


def fsdp(wait):
    """It must be started by corpus_ranks.py. The waits whose lines have that text are left out."""
    import corpus_ranks
    from torch.distributed.fsdp import fully_shard

    _leave_out_wait(wait)
    with corpus_ranks.process_group():
        model = layers()
        for module in (*model, model):
            fully_shard(module)
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(3):
            model(torch.randn(64, 512, device="cuda")).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
