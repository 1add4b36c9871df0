# `make` builds into $(BUILD). Other targets: unit, drivers, sanitized, fuzzers, bench, lint, format, clean.

BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
MPICC ?= mpicc

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wno-format-nonliteral -Wno-missing-field-initializers
COLLECTOR_PACKAGES := libdw libelf libcrypto libzstd libdeflate
CLI_PACKAGES := $(COLLECTOR_PACKAGES) lmdb libarchive jansson liblzma
CLI_PACKAGES += zlib
# Without it, kernel events are collected but not decoded. TRACEEVENT= leaves it out.
TRACEEVENT ?= $(shell $(PKG_CONFIG) --exists libtraceevent && echo libtraceevent)
CLI_PACKAGES += $(TRACEEVENT)
PROJECT_CFLAGS := -std=gnu11 -D_GNU_SOURCE -I. -pthread $(WARNINGS) $(if $(TRACEEVENT),-DHAVE_TRACEEVENT) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(CLI_PACKAGES)))
libraries = -pthread $(shell $(PKG_CONFIG) --libs $(1))

objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(filter-out %/main.c,$(wildcard $(1))))
layers = $(patsubst %,$(BUILD)/objects/%.a,$(1))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzz/tests/%,$(wildcard tests/fuzz/fuzz_*.c))

.PHONY: all unit drivers sanitized fuzzers bench lint format clean flags
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/bin/defprof $(BUILD)/bin/defprof-collect $(BUILD)/lib/libdefprof-runtime.so

# Each layer is an archive, so a program gets only the objects, and needs only the libraries, that
# it uses. That is what keeps LMDB and libarchive out of the collector.
$(call layers,base): $(call objects,base/*.c)
$(call layers,store): $(call objects,store/*.c)
$(call layers,collector): $(call objects,$(filter-out collector/runtime/%, \
	$(wildcard collector/*.c collector/*/*.c)))
$(call layers,finalizer): $(call objects,finalizer/*.c finalizer/*/*.c)
$(call layers,report): $(call objects,report/*.c report/*/*.c)
$(call layers,cli): $(call objects,cli/*.c)

$(BUILD)/objects/%.a:
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/objects/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

link = mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed $^ -o $@

$(BUILD)/bin/defprof-collect: $(BUILD)/objects/collector/main.o $(call layers,collector store base)
	$(link) $(call libraries,$(COLLECTOR_PACKAGES))

# The runtime is loaded into programs that have no sanitizer's library, and binds at once because
# its signal handler may not enter the loader. It relies on tail calls and on frames that sp alone
# describes, so it is always optimized.
RUNTIME_SOURCES := $(wildcard collector/runtime/*.c) collector/unwind/x86_64.c collector/unwind/aarch64.c
RUNTIME_CFLAGS = $(filter-out -fsanitize=address%,$(CFLAGS)) -O2 -fomit-frame-pointer -fPIC -fvisibility=hidden \
	$(if $(findstring -fsanitize,$(CFLAGS)),-fsanitize=undefined -fsanitize-undefined-trap-on-error)

$(BUILD)/objects/preloaded/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(RUNTIME_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/lib/libdefprof-runtime.so: $(patsubst %.c,$(BUILD)/objects/preloaded/%.o,$(RUNTIME_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_CFLAGS) $(LDFLAGS) -shared -Wl,-z,now,-z,defs,-z,nodelete,-soname,$(@F) $^ -o $@ -pthread -ldl

# The library is linked from the same objects as the commands. With hidden symbols, position-
# independent code costs them nothing. The soname changes only if a program would have to be rebuilt.
SONAME := libdefprof.so.1
$(foreach layer,api report store base,$(BUILD)/objects/$(layer)/%.o): \
	PROJECT_CFLAGS += -fPIC -fvisibility=hidden

all: $(BUILD)/lib/libdefprof.so $(BUILD)/lib/pkgconfig/libdefprof.pc 
all: $(addprefix $(BUILD)/,$(shell find include -type f))

# A Fortran module is specific to its compiler. Users of another compile its source themselves.
FORTRAN ?= $(shell command -v gfortran)
all: $(if $(and $(FORTRAN),$(wildcard include/defprof/defprof.f90)),$(BUILD)/include/defprof.mod)

$(BUILD)/include/defprof.mod: include/defprof/defprof.f90
	mkdir -p $(@D) && $(FORTRAN) -fsyntax-only -J $(@D) $< && touch $@

$(BUILD)/lib/$(SONAME): $(call objects,api/*.c) $(call layers,report store base) api/libdefprof.map
	mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) -shared $(filter %.o %.a,$^) -o $@ \
		-Wl,--as-needed,-z,defs,-soname,$(SONAME),--version-script,api/libdefprof.map \
		$(call libraries,$(CLI_PACKAGES)) -lm

$(BUILD)/lib/libdefprof.so: $(BUILD)/lib/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/lib/pkgconfig/libdefprof.pc: api/libdefprof.pc.in base/options.h
	@mkdir -p $(@D)
	sed "s/@VERSION@/$$(sed -n 's/.*DEFPROF_VERSION "\(.*\)"/\1/p' base/options.h)/" $< >$@

$(BUILD)/include/%: include/%
	@mkdir -p $(@D)
	cp $< $@

$(BUILD)/bin/defprof: $(BUILD)/objects/cli/main.o $(call layers,cli report finalizer store base)
	$(link) $(call libraries,$(CLI_PACKAGES)) -liberty -lm

# Only cli/mpi knows MPI. A wrapper can be installed without its headers, so it is tried out.
MPI_PARTS := $(wildcard cli/mpi/*.[ch]) $(call layers,cli report finalizer store base)
MPI_WRAPPER := $(and $(MPICC),$(shell $(MPICC) -E -include mpi.h -x c /dev/null >/dev/null 2>&1 \
	&& command -v $(firstword $(MPICC))))
link_with_mpi = mkdir -p $(@D) && $(1) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
	-Wl,--as-needed $(filter %.c %.a,$^) -o $@ $(call libraries,$(CLI_PACKAGES)) -liberty -lm

ifneq ($(MPI_WRAPPER)$(filter command,$(origin MPICC)),)
all: $(if $(MPICC),$(BUILD)/bin/defprof-mpi)
endif

# It is rewritten when another MPI is chosen, which then gets built for.
MPI_CHOICE := $(BUILD)/objects/mpi-choice
ifneq ($(MPI_WRAPPER),$(file <$(MPI_CHOICE)))
.PHONY: $(MPI_CHOICE)
endif
$(MPI_CHOICE):
	@mkdir -p $(@D) && echo '$(MPI_WRAPPER)' >$@

$(BUILD)/bin/defprof-mpi: $(MPI_PARTS) $(MPI_CHOICE)
	$(call link_with_mpi,$(MPICC))

# For the tests, under Debian's names for its two MPIs.
$(BUILD)/drivers/defprof-mpi.%: $(MPI_PARTS)
	$(call link_with_mpi,mpicc.$*)

drivers: $(BUILD)/drivers/defprof-mpi.openmpi $(BUILD)/drivers/defprof-mpi.mpich

$(BUILD)/bench/fleet-generator: $(BUILD)/objects/bench/fleet_generator.o \
		$(call layers,finalizer store base)
	$(link) $(call libraries,$(CLI_PACKAGES))

$(BUILD)/tests/%: $(BUILD)/objects/tests/unit/%.o $(call layers,collector store base)
	$(link) $(call libraries,$(COLLECTOR_PACKAGES) cmocka)

$(BUILD)/tests/test_unwinder: tests/programs/no_rules.S

unit: $(UNIT_TESTS)

$(BUILD)/drivers/%: $(BUILD)/objects/tests/drivers/%.o $(call layers,finalizer store base)
	$(link) $(call libraries,$(CLI_PACKAGES)) -liberty -lm

drivers: $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/drivers/*.c))

sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized all unit drivers \
		CFLAGS="-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"

$(BUILD)/tests/fuzz_%: $(BUILD)/objects/tests/fuzz/fuzz_%.o $(BUILD)/objects/tests/fuzz/fuzz.o \
		$(call layers,collector finalizer store base)
	$(link) -fsanitize=fuzzer $(call libraries,$(CLI_PACKAGES)) -liberty -lm

fuzzers:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang $(FUZZERS) \
		CFLAGS="-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"

bench: all
	scripts/bench

lint:
	scripts/lint

format:
	scripts/lint --fix

# For clang-tidy.
flags:
	@echo $(PROJECT_CFLAGS) -Iinclude $(patsubst -I%,-isystem %,$(filter -I%,$(shell $(MPICC) -show 2>/dev/null)))

clean:
	rm -rf $(BUILD)

-include report/view/rules.mk
-include $(wildcard $(BUILD)/objects/*/*.d $(BUILD)/objects/*/*/*.d $(BUILD)/objects/*/*/*/*.d)
