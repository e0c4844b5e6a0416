// Prints a line for each kernel of a cubin: its name, and the arguments that are its scalars, data, targets, outputs
// and addresses. All arguments are taken to have eight bytes. A * stands for any other.

#include "../../../collect/code/footprint_inputs.h"

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

int main(int count, char** arguments)
{
  std::ifstream file{count == 2 ? arguments[1] : ""};
  const std::string bytes{std::istreambuf_iterator<char>{file}, {}};
  const races::cubin image{bytes};
  for (const races::cubin_symbol& symbol : image.symbols())
  {
    if (symbol.is_kernel)
    {
      const races::footprint_inputs inputs = races::footprint_inputs_of(image, symbol.name);
      std::cout << symbol.name;
      for (const races::argument_part* words :
           {&inputs.scalars, &inputs.data, &inputs.targets, &inputs.outputs, &inputs.addresses})
      {
        std::cout << ',' << (words->has_others ? "*" : "");
        for (std::size_t word = 0; word < words->masks.size(); ++word)
        {
          std::cout << (words->has(word) ? std::to_string(word) : "");
        }
      }
      std::cout << '\n';
    }
  }
  return image.architecture() != 0 ? 0 : 1;
}
