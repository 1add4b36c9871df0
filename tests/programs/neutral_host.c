/* Preloaded into a collector, it keeps the kernel's release and its vdso out of the raw file. */
#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

unsigned long getauxval(unsigned long type)
{
    unsigned long (*real)(unsigned long) = dlsym(RTLD_NEXT, "getauxval");
    return type == AT_SYSINFO_EHDR ? 0 : real(type);
}

int uname(struct utsname *name)
{
    int status = (int)syscall(SYS_uname, name);
    strcpy(name->release, "6.0.0");
    return status;
}
