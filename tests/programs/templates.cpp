// C++ with templates, namespaces, a lambda, the standard library and OpenMP.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "burn.h"

namespace geometry
{
template <typename Number, int Size> class Grid
{
  public:
    FRAME Number relax(double seconds)
    {
#pragma omp parallel num_threads(2)
        BURN(seconds);
        return Size;
    }
};

namespace
{
inline __attribute__((always_inline)) void local_helper(double seconds)
{
    BURN(seconds);
}
} // namespace

FRAME size_t operator<<(std::vector<std::string> &words, double seconds)
{
    auto later = [seconds]() __attribute__((always_inline))
    {
        local_helper(seconds);
    };
    later();
    std::map<std::string, int> counts;
    std::sort(words.begin(), words.end(), [](auto &left, auto &right) { return left > right; });
    for (auto &word : words)
        counts[word + "!"]++;
    return counts.size();
}
} // namespace geometry

int main(int count, char **arguments)
{
    std::vector<std::string> words(arguments, arguments + count);
    return geometry::Grid<double, 3>().relax(0.1) + geometry::operator<<(words, 0.1) == 0;
}
