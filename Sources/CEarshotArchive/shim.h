// libarchive.

// The C library must come in as Swift's own module: see CEarshotUV.
#include <SwiftGlibc.h>

#include <archive.h>
#include <archive_entry.h>

// libarchive reads names in the thread's locale. The mask is a macro that Swift cannot import.
static inline locale_t earshot_utf8_locale(void) { return newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0); }
