// A stand-in for autograd's nodes. IS_SHARED gives them a std::shared_ptr, as in PyTorch 2.11, and otherwise they count
// their own references, as in 2.16.

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>

namespace at
{

namespace sequence_number
{

std::uint64_t get_and_increment()
{
  thread_local std::uint64_t next = 0;
  return next++;
}

} // namespace sequence_number

struct RecordFunction
{
  static std::uint64_t currentThreadId();
};

std::uint64_t RecordFunction::currentThreadId()
{
  static std::atomic<std::uint64_t> threads{0};
  thread_local const std::uint64_t number = ++threads;
  return number;
}

} // namespace at

namespace torch::autograd
{

struct Node;

#if IS_SHARED
using node_base    = std::enable_shared_from_this<Node>;
using node_pointer = std::shared_ptr<Node>;
#else
struct node_base
{
  std::atomic<std::uint64_t> references{0};
};
#endif

struct Node : node_base
{
  virtual ~Node() = default;

  std::uint64_t sequence_number = at::sequence_number::get_and_increment();
  std::uint64_t depth           = 0;
  bool has_parent               = false;
  std::uint64_t thread          = at::RecordFunction::currentThreadId();
};

#if !IS_SHARED
class node_pointer
{
public:
  explicit node_pointer(Node* node)
      : node_(node)
  {
    ++node_->references;
  }

  node_pointer() = default;

  node_pointer(const node_pointer& other)
      : node_(other.node_)
  {
    if (node_ != nullptr)
    {
      ++node_->references;
    }
  }

  node_pointer& operator=(const node_pointer&) = delete;

  [[nodiscard]] long use_count() const
  {
    return static_cast<long>(node_->references);
  }

private:
  Node* node_ = nullptr;
};
#endif

namespace generated
{

struct AddmmBackward0 : Node
{};

} // namespace generated

namespace
{

thread_local const node_pointer* running = nullptr;

} // namespace

node_pointer get_current_node()
{
  return running != nullptr ? *running : node_pointer{};
}

extern "C" const node_pointer* forward()
{
  return new node_pointer{new generated::AddmmBackward0};
}

// On a thread of its own, as the engine does. Returns how many references the node has afterwards.
extern "C" long backward(const node_pointer* node,
                         int (*enter)(void*),
                         void* context,
                         int (*fill)(std::uint64_t, char, std::size_t, void*),
                         std::uint64_t address)
{
  std::thread{[&] {
    running = node;
    enter(context);
    fill(address, 0, 1, nullptr);
  }}.join();
  return node->use_count();
}

} // namespace torch::autograd
