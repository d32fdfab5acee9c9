// libarchive. It is loaded at its first use, since linking it would cost every command 2.5 ms and 3 MiB.

// The C library must come in as Swift's own module: see CEarshotLibC.
#ifdef __linux__
#include <SwiftGlibc.h>
#endif

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <locale.h>

#ifdef __APPLE__
#include <xlocale.h>
#define EARSHOT_ARCHIVE_FILE "libarchive.2.dylib"
#else
#define EARSHOT_ARCHIVE_FILE "libarchive.so.13"
#endif

static inline void *earshot_archive_library(void) { return dlopen(EARSHOT_ARCHIVE_FILE, RTLD_NOW | RTLD_NODELETE); }

#define EARSHOT_ARCHIVE(name) ((__typeof__(&name))dlsym(library, #name))

// Null if there is no memory.
static inline struct archive *earshot_zip_new(void *library) { return EARSHOT_ARCHIVE(archive_write_new)(); }

static inline int earshot_zip_open(void *library, struct archive *zip, const char *path) {
    int status = EARSHOT_ARCHIVE(archive_write_set_format_zip)(zip);
    if (!status) status = EARSHOT_ARCHIVE(archive_write_set_options)(zip, "compression=store,hdrcharset=UTF-8");
    return status ? status : EARSHOT_ARCHIVE(archive_write_open_filename)(zip, path);
}

static inline int earshot_zip_begin(void *library, struct archive *zip, const char *name, mode_t mode, int64_t size,
                                    time_t modified) {
    struct archive_entry *entry = EARSHOT_ARCHIVE(archive_entry_new)();
    EARSHOT_ARCHIVE(archive_entry_set_pathname)(entry, name);
    EARSHOT_ARCHIVE(archive_entry_set_mode)(entry, mode);
    EARSHOT_ARCHIVE(archive_entry_set_size)(entry, size);
    EARSHOT_ARCHIVE(archive_entry_set_mtime)(entry, modified, 0);
    int status = EARSHOT_ARCHIVE(archive_write_header)(zip, entry);
    EARSHOT_ARCHIVE(archive_entry_free)(entry);
    return status;
}

static inline int earshot_zip_write(void *library, struct archive *zip, const void *bytes, size_t count) {
    return EARSHOT_ARCHIVE(archive_write_data)(zip, bytes, count) == (la_ssize_t)count ? ARCHIVE_OK : ARCHIVE_FATAL;
}

static inline int earshot_zip_close(void *library, struct archive *zip) { return EARSHOT_ARCHIVE(archive_write_close)(zip); }

static inline void earshot_zip_free(void *library, struct archive *zip) { EARSHOT_ARCHIVE(archive_write_free)(zip); }

static inline int earshot_zip_errno(void *library, struct archive *zip) { return EARSHOT_ARCHIVE(archive_errno)(zip); }

static inline const char *earshot_zip_error(void *library, struct archive *zip) {
    return EARSHOT_ARCHIVE(archive_error_string)(zip);
}

// libarchive reads names in the thread's locale. The mask is a macro that Swift cannot import.
static inline locale_t earshot_character_locale(const char *name) { return newlocale(LC_CTYPE_MASK, name, (locale_t)0); }
