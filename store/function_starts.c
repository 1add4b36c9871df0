#include "store/function_starts.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/scope.h"

/* Reads a pointer that is absolute, or relative to `base`. */
static uint64_t read_pointer(struct cursor *cursor, unsigned encoding, uint64_t base)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    size_t size = sizes[encoding & 7];
    if (!size) {
        cursor_fail(cursor);
        return 0;
    }
    uint64_t value = cursor_fixed(cursor, size), sign = (uint64_t)1 << (8 * size - 1);
    if (encoding & DW_EH_PE_signed)
        value = (value ^ sign) - sign;
    return encoding & 0x70 ? base + value : value;
}

/* The linker's search table in .eh_frame_hdr. */
static struct error *read_search_table(const struct elf_file *file, const GElf_Phdr *segment,
                                       number_vector *starts)
{
    size_t size = MIN(segment->p_filesz, (uint64_t)file->status.st_size);
    SCOPED(free_pointer) uint8_t *bytes = malloc(size + 1);
    if (!bytes)
        return &error_no_memory;
    struct cursor table =
        cursor_over(bytes_at(bytes, elf_file_read(file, segment->p_vaddr, bytes, size)));
    uint8_t version = cursor_byte(&table), frame_encoding = cursor_byte(&table);
    uint8_t count_encoding = cursor_byte(&table), entry_encoding = cursor_byte(&table);
    read_pointer(&table, frame_encoding, 0);
    uint64_t count = read_pointer(&table, count_encoding, 0);
    if (version != 1 || (entry_encoding & 0x70) != DW_EH_PE_datarel)
        return NULL;
    for (; count; count--) {
        uint64_t start = read_pointer(&table, entry_encoding, segment->p_vaddr);
        read_pointer(&table, entry_encoding, 0);
        if (table.failed)
            break;
        TRY(vector_push(starts, start));
    }
    return NULL;
}

static unsigned address_encoding_of(const Dwarf_CIE *cie)
{
    struct cursor data = cursor_over(bytes_at(cie->augmentation_data, cie->augmentation_data_size));
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_byte(&data);
        if (*letter == 'L')
            cursor_byte(&data);
        if (*letter == 'P')
            read_pointer(&data, cursor_byte(&data), 0);
    }
    return DW_EH_PE_absptr;
}

/* Static programs often have no search table. */
static struct error *read_entries(const struct elf_file *file, number_vector *starts)
{
    const struct elf_section *section = elf_file_section(file, ".eh_frame");
    struct bytes bytes = elf_file_contents(file, section);
    Elf_Data data = {.d_buf = (void *)bytes.data, .d_size = bytes.size};
    SCOPED(map_deinit) struct map encodings = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next; bytes.size && dwarf_next_cfi(file->header.e_ident, &data, true,
                                                                  offset, &next, &entry) == 0;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            TRY(map_put(&encodings, offset, address_encoding_of(&entry.cie)));
            continue;
        }
        uint64_t position = (uint64_t)(entry.fde.start - bytes.data);
        struct cursor cursor = cursor_at(bytes, position);
        uint64_t start = read_pointer(&cursor, map_get(&encodings, entry.fde.CIE_pointer),
                                      section->header.sh_addr + position);
        if (!cursor.failed)
            TRY(vector_push(starts, start));
    }
    numbers_sort_unique(starts);
    return NULL;
}

struct error *function_starts_read(const struct elf_file *file, number_vector *starts)
{
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(file->elf, index, &segment); index++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            TRY(read_search_table(file, &segment, starts));
    return starts->count ? NULL : read_entries(file, starts);
}
