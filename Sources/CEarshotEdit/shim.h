// libedit, with functions for the calls that Swift cannot import.

// The C library must come in as Swift's own module: see CEarshotLibC.
#ifdef __linux__
#include <SwiftGlibc.h>
#endif

#include <histedit.h>

// Declared only under _XOPEN_SOURCE, which a module cannot set for itself.
int wcwidth(wchar_t);

// The header of macOS has no name for this.
typedef int (*earshot_edit_reader)(EditLine *, wchar_t *);

static inline wchar_t *earshot_edit_prompt(EditLine *editor) {
    (void)editor;
    return L"> ";
}

// The terminal stays without echo between lines too, or what is typed or pasted just then would show twice.
static inline EditLine *earshot_edit_open(earshot_edit_reader read, void *owner, HistoryW *history) {
    EditLine *editor = el_init("earshot", stdin, stdout, stderr);
    if (editor == NULL) return NULL;
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_CLIENTDATA, owner);
    el_wset(editor, EL_PROMPT, earshot_edit_prompt);
    el_wset(editor, EL_HIST, history_w, history);
    el_wset(editor, EL_GETCFN, read);
    el_set(editor, EL_BIND, "^I", "ed-insert", NULL);
    el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_set(editor, EL_BIND, "\\e[1~", "ed-move-to-beg", NULL);
    el_set(editor, EL_BIND, "\\e[4~", "ed-move-to-end", NULL);
    el_set(editor, EL_BIND, "\\e[1;5C", "em-next-word", NULL);
    el_set(editor, EL_BIND, "\\e[1;5D", "ed-prev-word", NULL);
    el_set(editor, EL_BIND, "\\e[1;3C", "em-next-word", NULL);
    el_set(editor, EL_BIND, "\\e[1;3D", "ed-prev-word", NULL);
    el_set(editor, EL_SETTY, "-x", "-echo", "-icanon", NULL);
    return editor;
}

static inline void *earshot_edit_owner(EditLine *editor) {
    void *owner = NULL;
    el_get(editor, EL_CLIENTDATA, &owner);
    return owner;
}

// Draws the prompt and the line afresh, from the cursor.
static inline void earshot_edit_redraw(EditLine *editor) { el_set(editor, EL_REFRESH); }

static inline HistoryW *earshot_history_open(int size) {
    HistoryW *history = history_winit();
    HistEventW event;
    if (history != NULL) {
        history_w(history, &event, H_SETSIZE, size);
        history_w(history, &event, H_SETUNIQUE, 1);
    }
    return history;
}

static inline void earshot_history_add(HistoryW *history, const wchar_t *line) {
    HistEventW event;
    history_w(history, &event, H_ENTER, line);
}

static inline void earshot_flush_output(void) { fflush(stdout); }
