// Written as for DFTracer. It writes to the file that its argument names.
#include <dftracer/dftracer.h>

#include <fstream>
#include <stdexcept>
#include <string>

static void fail()
{
    DFTRACER_CPP_FUNCTION();
    DFTRACER_CPP_REGION(attempt);
    DFTRACER_CPP_FUNCTION_UPDATE("size", sizeof(int));
    DFTRACER_CPP_FUNCTION_UPDATE_TYPE("mode", "fast", MetadataType::MT_VALUE);
    DFTRACER_CPP_REGION_UPDATE(attempt, "why", std::string("test"));
    throw std::runtime_error("as planned");
}

int main(int count, char **arguments)
{
    DFTRACER_CPP_INIT(count > 2 ? arguments[2] : nullptr, nullptr, nullptr);
    DFTRACER_CPP_METADATA(input, "mesh", "fine");
    DFTRACER_CPP_APP_METADATA_INT("steps", -3);
    try {
        fail();
    } catch (const std::runtime_error &) {
        DFTRACER_CPP_REGION_START(save);
        std::ofstream(arguments[1]) << std::string(5000, 'x');
        DFTRACER_CPP_REGION_END(save);
    }
    DFTRACER_CPP_FINI();
}
