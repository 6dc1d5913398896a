/* Explains the JSON object on the standard input, as `treeshap explain MODEL - --stream` does.
 *
 *   cargo build --release -p treeshap-c
 *   cc crates/treeshap-c/examples/explain.c -I crates/treeshap-c/include \
 *       -L target/release -ltreeshap_c -o explain
 *   LD_LIBRARY_PATH=target/release ./explain MODEL < row.json
 */

#include <stdio.h>
#include <stdlib.h>

#include "treeshap.h"

/* All of the standard input, or NULL. */
static char *read_input(size_t *length) {
    char *text = NULL;
    *length = 0;
    for (size_t room = 4096;; room *= 2) {
        char *larger = realloc(text, room);
        if (larger == NULL) break;
        text = larger;
        *length += fread(text + *length, 1, room - *length, stdin);
        if (ferror(stdin)) break;
        if (*length < room) return text;
    }
    free(text);
    return NULL;
}

static int fail(char *error) {
    fprintf(stderr, "error: %s\n", error);
    treeshap_free_text(error);
    return 1;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: explain MODEL < row.json\n");
        return 2;
    }

    /* A service does this once. */
    char *error;
    TreeshapExplainer *explainer = treeshap_open(argv[1], NULL, &error);
    if (explainer == NULL) return fail(error);
    TreeshapQuestion *question = treeshap_prepare(explainer, "{\"ask\": \"explain\"}", &error);
    treeshap_close(explainer);
    if (question == NULL) return fail(error);

    /* And this for each request, on any thread. */
    size_t length;
    char *request = read_input(&length);
    int status = 0;
    if (request == NULL) {
        perror("error: the standard input");
        status = 1;
    } else {
        char *answer = treeshap_ask(question, request, length);
        puts(answer);
        treeshap_free_text(answer);
    }

    free(request);
    treeshap_free_question(question);
    return status;
}
