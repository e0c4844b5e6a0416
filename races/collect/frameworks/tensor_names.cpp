#include "tensor_names.h"

#include "../../../common/python_calls.h"

namespace races
{
namespace
{

// `wanted` goes before it: pairs of an address and the site of its block.
constexpr const char* names_source = R"python(
def records():
    import gc, itertools, json, sys

    torch = sys.modules["torch"]
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        yield json.dumps({"type": "rank", "rank": torch.distributed.get_rank()})
    if not wanted:
        return
    # No bytecode runs while all objects are held, since another thread may be building a tuple that must not be shared.
    objects, same = itertools.tee(itertools.chain.from_iterable(itertools.starmap(gc.get_objects, [()])))
    modules = list(itertools.compress(objects, map(torch.nn.Module.__subclasscheck__, map(type, same))))
    del objects, same
    children = {id(child) for module in modules for child in members(module, "_modules").values()}
    seen = set()
    left = [("", module) for module in modules if id(module) not in children]
    for path, module in left:
        if id(module) in seen:
            continue
        seen.add(id(module))
        left += [(f"{path}{name}.", child) for name, child in members(module, "_modules").items() if child is not None]
        for role, name, tensor in tensors(torch, module):
            start = tensor.data_ptr()
            for address, site in wanted:
                if 0 <= address - start < tensor.numel() * tensor.element_size():
                    text = f"the {role} {path}{name} of a {type(module).__name__}"
                    yield json.dumps({"type": "tensor", "address": address, "site": site, "name": text})

def members(module, table):
    found = vars(module).get(table)
    return dict(found) if isinstance(found, dict) else {}

def tensors(torch, module):
    found = [("buffer", *each) for each in members(module, "_buffers").items()]
    for name, parameter in members(module, "_parameters").items():
        if parameter is not None and parameter.is_leaf:
            found += [("parameter", name, parameter), ("gradient of the parameter", name, parameter.grad)]
    for role, name, tensor in found:
        tensor = getattr(tensor, "_local_tensor", tensor)
        if type(tensor) in (torch.Tensor, torch.nn.Parameter) and torch._C._has_storage(tensor):
            yield role, name, tensor

answer = "".join(record + "\n" for record in records())
)python";

} // namespace

void tensor_names::ask_soon()
{
  const auto call = [](void* names) {
    auto& self = *static_cast<tensor_names*>(names);
    self.session_.guarded([&] { self.ask(); });
    return 0;
  };
  if (sites_.is_in_python() && session_.has_new_findings.exchange(false))
  {
    call_between_bytecodes(call, this);
  }
}

void tensor_names::ask()
{
  std::string wanted;
  {
    const auto lock = session_.lock();
    for (checker& model = session_.model(); asked_about_ < model.findings().size(); ++asked_about_)
    {
      if (const conflict& pair = model.findings()[asked_about_].example;
          searches_left_ > 0 && pair.memory && model.has_live_block(pair))
      {
        wanted += '(' + std::to_string(pair.address) + ", " + std::to_string(pair.memory->site) + "), ";
      }
    }
  }
  searches_left_ -= wanted.empty() ? 0 : 1;
  session_.add_records(run_python_apart("wanted = {" + wanted + '}' + names_source).value_or(""));
}

} // namespace races
