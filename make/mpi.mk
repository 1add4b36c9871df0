# defprof-mpi. Only cli/mpi knows MPI.

MPICC ?= mpicc

# A wrapper can be installed without its headers, or belong to another compiler, so it is tried out.
MPI_WRAPPER := $(and $(MPICC),$(shell echo 'int main(void) { return MPI_Finalize(); }' \
	| $(MPICC) -include mpi.h -x c - -o /dev/null >/dev/null 2>&1 && command -v $(firstword $(MPICC))))
MPI_PARTS := $(wildcard cli/mpi/*.[ch]) $(CLI_LAYERS)
link_with_mpi = mkdir -p $(@D) && $(1) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
	-Wl,--as-needed $(filter %.c %.a,$^) -o $@ $(CLI_LIBRARIES)

# One that was asked for by name fails aloud.
ifneq ($(MPI_WRAPPER)$(filter command,$(origin MPICC)),)
PRODUCTS += $(if $(MPICC),bin/defprof-mpi)
endif

$(BUILD)/bin/defprof-mpi: $(MPI_PARTS) $(call choice,MPI_WRAPPER)
	$(call link_with_mpi,$(MPICC))
