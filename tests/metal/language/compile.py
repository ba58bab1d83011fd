"""Stands in for Metal's compiler: checks a program, and builds it for the emulator.

    compile.py CLANG CACHE SOURCE [-DEMULATOR_HAS_SIMD_GROUPS]

Prints the path of a shared library with an Entry (see ../double/emulated_gpu.h) called entry_NAME
for each kernel; or prints what is wrong with the program, and fails.
"""

import hashlib
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
MOST_GROUP_BYTES = 32 * 1024
MOST_BUFFERS = 31
AS_METAL = [
    *("-x", "clcpp", "-cl-std=CLC++1.0", "-cl-no-stdinc", "-Xclang", "-cl-ext=-cl_khr_fp64"),
    *("-isystem", str(HERE), "-Werror", "-Wno-duplicate-decl-specifier"),
]
# A GPU needs its wide accesses aligned, and so must its emulator.
ALIGNED = ["-fsanitize=alignment", "-fsanitize-trap=alignment"]
FOR_HOST = ["-O2", "-march=native", "-fPIC", "-fno-strict-aliasing", "-Wno-pass-failed"]


class Refused(Exception):
    pass


@dataclass
class Kernel:
    name: str
    # For each, "buffer", or the thread id that its attribute asks for.
    arguments: list[str] = field(default_factory=list)


def run(*command: str | Path, text: str | None = None) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode != 0:
        raise Refused(done.stderr)
    return done.stdout


def own_declarations(syntax_tree: str) -> list[str]:
    """The program's top-level declarations. What the stand-in headers hold is set apart."""
    declarations = re.split(r"\n[|`]-", syntax_tree)[1:]
    library = re.compile(r"(Namespace|ClassTemplate|FunctionTemplate)Decl|.* (implicit|ulong2) ")
    return [text for text in declarations if not library.match(text)]


def require_address_spaces(declaration: str) -> None:
    """OpenCL lets a pointer or a reference go without an address space, and Metal does not."""
    # Copy constructors that nobody wrote take references with no name.
    named = r"(?:Var|Field|Typedef|Function)Decl [^'\n]* (?!used |referenced )([A-Za-z_]\w*) '"
    for pattern in (named, r"(CStyleCast)Expr [^'\n]*'"):
        if bare := re.search(pattern + r"([^']*__generic[^']*[*&][^']*)'", declaration):
            raise Refused(f"error: {bare[1]} '{bare[2]}' must have an explicit address space")


def kernel_of(declaration: str) -> Kernel:
    kernel = Kernel(re.findall(r"(\w+) 'void \(", declaration)[0])
    for parameter in re.split(r"\n[| ] [|`]-", declaration):
        if not parameter.startswith("ParmVarDecl"):
            continue
        if thread_id := re.search(r'AnnotateAttr .*"(group|lane)"', parameter):
            kernel.arguments.append(thread_id[1])
        elif re.search(r"__global_(device|host) .*[*&]", parameter):
            kernel.arguments.append("buffer")
        else:
            raise Refused(f"error: an argument of {kernel.name} is no buffer and no thread id")
    if kernel.arguments.count("buffer") > MOST_BUFFERS:
        raise Refused(f"error: {kernel.name} takes more than {MOST_BUFFERS} buffers")
    return kernel


def entry_of(kernel: Kernel, code: str) -> str:
    """C that calls the kernel. Its last buffer is a struct, whose size the code tells."""
    name, count = kernel.name, kernel.arguments.count("buffer")
    slots = iter(range(count))
    values = [f"buffers[{next(slots)}]" if kind == "buffer" else kind for kind in kernel.arguments]
    types = ["void*" if kind == "buffer" else "unsigned" for kind in kernel.arguments]
    struct_bytes = re.findall(rf"define .* @{name}\(.*dereferenceable\((\d+)\)", code)[0]
    return f"""
        void {name}({", ".join(types)});
        static void run_{name}(void** buffers, unsigned group, unsigned lane) {{
          {name}({", ".join(values)});
        }}
        const Entry entry_{name} = {{run_{name}, group_memory, end_of_group_memory,
                                     {count}, {struct_bytes}}};"""


def for_emulator(code: str) -> str:
    """Makes kernels plain functions, and their group memory one section that others may change."""
    variable = r"^(@_ZZ\S+) = internal global (.*), align"
    shared = r'\1 = hidden global \2, section "group_memory", align'
    return re.sub(variable, shared, code.replace(" spir_kernel ", " "), flags=re.MULTILINE)


def require_group_memory_to_fit(library: Path) -> None:
    totals: Counter[str] = Counter()
    for size, length, rest in re.findall(r" (\w+) \w _ZZ(\d+)(\w+)", run("nm", "-S", library)):
        totals[rest[: int(length)]] += int(size, 16)
    for name, total in totals.items():
        if total > MOST_GROUP_BYTES:
            raise Refused(f"error: {name} has {total} bytes of threadgroup memory")


def build(clang: str, source: str, options: list[str], folder: Path) -> Path:
    front_end = [clang, *AS_METAL, *options, "-"]
    tree = run(*front_end, "-fsyntax-only", "-Xclang", "-ast-dump", text=source)
    declarations = own_declarations(tree)
    for declaration in declarations:
        require_address_spaces(declaration)
    kernels = [kernel_of(text) for text in declarations if "OpenCLKernelAttr" in text]

    unoptimised = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "-"]
    code = run(*front_end, *FOR_HOST, *ALIGNED, *unoptimised, text=source)
    (folder / "kernels.ll").write_text(for_emulator(code))
    (folder / "entries.c").write_text(
        """typedef struct { void *run, *begin, *end; unsigned long buffers, struct_bytes; } Entry;
        extern char group_memory[] asm("__start_group_memory") __attribute__((weak));
        extern char end_of_group_memory[] asm("__stop_group_memory") __attribute__((weak));"""
        + "".join(entry_of(kernel, code) for kernel in kernels)
    )
    library = folder / "kernels.so"
    inputs = [folder / "kernels.ll", "-x", "c", folder / "entries.c", "-lm"]
    run(clang, *FOR_HOST, "-w", "-shared", "-Wl,-Bsymbolic", *inputs, "-o", library)
    require_group_memory_to_fit(library)
    return library


def main(clang: str, cache: str, path: str, *options: str) -> None:
    source = Path(path).read_text()
    tools = [file.read_text() for file in sorted(HERE.iterdir()) if file.is_file()]
    key = hashlib.sha256(repr((clang, source, options, tools)).encode()).hexdigest()
    library = Path(cache) / f"{key}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            build(clang, source, list(options), Path(folder)).rename(library)
    print(library, end="")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Refused as refusal:
        sys.exit(str(refusal))
