"""Runs a command as two NCCL ranks on one GPU. Usage: corpus_ranks.py COMMAND..."""

import contextlib
import gc
import os
import subprocess
import sys
import tempfile
import time

RANKS = 2

LOOPBACK_ONLY = {
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
    "NCCL_P2P_DISABLE": "1",
    "NCCL_SHM_DISABLE": "1",
    "NCCL_RAS_ENABLE": "0",  # Concurrent runs would share its port.
}


@contextlib.contextmanager
def process_group():
    """Joins the other rank."""
    import torch
    import torch.distributed as dist

    store, rank = os.environ["RANKS_STORE"], int(os.environ["RANK"])
    dist.init_process_group("nccl", store, rank=rank, world_size=RANKS, device_id=torch.device("cuda", 0))
    yield
    gc.collect()  # NCCL waits until every graph that captured a collective is destroyed.
    dist.destroy_process_group()


def _start(command, rank, folder):
    # NCCL refuses two ranks on one GPU of one host.
    own = {"RANK": str(rank), "NCCL_HOSTID": f"rank{rank}", "RANKS_STORE": f"file://{folder}/store"}
    return subprocess.Popen(command, env=os.environ | LOOPBACK_ONLY | own)


def main(command):
    """Ends the other rank if one fails, since it would wait indefinitely."""
    with tempfile.TemporaryDirectory() as folder:
        ranks = [_start(command, rank, folder) for rank in range(RANKS)]
        while None in (statuses := [rank.poll() for rank in ranks]) and not any(statuses):
            time.sleep(0.05)
        for rank in ranks:
            rank.kill()
            rank.wait()
    return f"The ranks ended with the statuses {statuses}." if any(statuses) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
