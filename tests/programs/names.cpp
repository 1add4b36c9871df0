// Functions whose names people shorten.
#include <string>

#include "burn.h"

#ifndef KERNEL
#define KERNEL FRAME
#endif

namespace grid
{
template <int depth> FRAME void descend()
{
    BURN(0.03);
    if constexpr (depth > 1)
        descend<depth - 1>(); // the recursive call
}

template <typename type> struct Box {
    FRAME void operator()(int)
    {
        BURN(0.02);
    }
};

template <typename type> FRAME int operator/(Box<type>, int)
{
    BURN(0.02);
    return 0;
}
} // namespace grid

FRAME std::string label()
{
    BURN(0.02);
    return "";
}

template <typename type> FRAME auto apply_operator_to(type value) -> decltype(value + 1)
{
    BURN(0.02);
    return value;
}

static KERNEL void kernel(int parts)
{
    BURN(0.1 * parts);
}

FRAME void enclosing(int)
{
    []() FRAME { BURN(0.02); }();
}

int main()
{
    grid::descend<3>();
    grid::Box<double>()(1);
    kernel(2);
    enclosing(1);
    return grid::Box<double>() / 1 + static_cast<int>(label().size()) + apply_operator_to(0);
}
