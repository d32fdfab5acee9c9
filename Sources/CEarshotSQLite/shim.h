#include <sqlite3.h>

// Swift cannot import the macro that makes SQLite copy the text.
static inline int earshot_bind_text(sqlite3_stmt *statement, int index, const char *text, int length) {
    return sqlite3_bind_text(statement, index, text, length, SQLITE_TRANSIENT);
}
