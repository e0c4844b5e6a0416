#include "graphs.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace stalls
{

void shorten_graph_launches(segment& part)
{
  std::unordered_map<number, nanoseconds> excess; // By thread, for its next call.
  for (joined_call& made : part.calls)
  {
    if (const auto owed = excess.empty() ? decltype(excess)::node_type{} : excess.extract(made.thread))
    {
      made.own_time += owed.mapped();
    }
    if ((made.flags & launches_graph) == 0 || !made.has_work())
    {
      continue;
    }
    const work& graph          = part.works[made.first_work];
    const nanoseconds untraced = std::min(made.duration, 4000 + (made.duration / 32));
    const nanoseconds added    = made.duration - untraced;
    // A large graph begins to run before its launch has returned.
    const nanoseconds before = std::clamp<nanoseconds>(graph.start - made.start - untraced, 0, added);
    made.start += before;
    made.own_time += before;
    made.duration       = untraced;
    excess[made.thread] = added - before;
  }
}

} // namespace stalls
