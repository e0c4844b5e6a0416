"""Prints a static_assert for each error of a cuda.h, read from standard input with its comments: ours must call it
sticky exactly if its comment says that CUDA cannot be used afterwards."""

import re
import sys

SAYS_STICKY = re.compile(r"inconsistent state|terminated and relaunched|context cannot be used")


def main() -> None:
    header = sys.stdin.read()
    enumeration = header[header.index("enum cudaError_enum") : header.index("} CUresult;")]
    errors = re.findall(r"/\*\*(.*?)\*/\s*(CUDA_ERROR_\w+)\s*=\s*(\d+)", enumeration, re.DOTALL)
    sticky = {name for comment, name, _ in errors if SAYS_STICKY.search(" ".join(comment.replace("*", " ").split()))}
    if "CUDA_ERROR_ILLEGAL_ADDRESS" not in sticky:
        sys.exit("cuda.h no longer describes its errors in the words that this script looks for")
    print("#include <cuda_events/detail/driver/causes.h>")
    for _, name, number in errors:
        expected = str(name in sticky).lower()
        print(f'static_assert(cuda_events::detail::is_kernel_fault({number}) == {expected}, "{name}");')


if __name__ == "__main__":
    main()
