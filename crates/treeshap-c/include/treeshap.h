/* Exact explanations of tree ensembles. The manual is docs/serving.md.
 *
 * Text is UTF-8 and ends with a zero byte. A call that fails returns NULL or false and, unless
 * `error` is NULL, sets `*error` to a message for treeshap_free_text; success sets it to NULL.
 * Handles never change, so any number of threads may use one at once until it is freed.
 *
 * Generated from src/lib.rs by `UPDATE_HEADER=1 cargo test -p treeshap-c`. */

#ifndef TREESHAP_H
#define TREESHAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A model with its choices.
typedef struct TreeshapExplainer TreeshapExplainer;

// An explainer with one question, ready to be asked of rows.
typedef struct TreeshapQuestion TreeshapQuestion;

// The sizes of the arrays of `treeshap_explain`.
typedef struct TreeshapShape {
  // The numbers in a row.
  size_t n_features;
  // What gets a value: each feature, or each group of them.
  size_t n_players;
  // The outputs that are explained.
  size_t n_outputs;
} TreeshapShape;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Opens a model file or a pinned explainer. Free it with `treeshap_close`.
//
// `choices` is NULL or JSON, as in `{"background": "customers.csv", "spec": {"method": "ig"}}`.
//
// # Safety
//
// Each pointer is NULL or valid.
struct TreeshapExplainer *treeshap_open(const char *path, const char *choices, char **error);

// As `treeshap_open`, from the contents of a file. They are not needed after the call.
//
// # Safety
//
// Each pointer is NULL or valid, and `bytes` has `n_bytes` of them.
struct TreeshapExplainer *treeshap_open_bytes(const uint8_t *bytes,
                                              size_t n_bytes,
                                              const char *choices,
                                              char **error);

// The names, labels, method, fingerprint and notices of an explainer, as a JSON object. Free it
// with `treeshap_free_text`.
//
// # Safety
//
// Each pointer is NULL or valid.
char *treeshap_describe(const struct TreeshapExplainer *explainer, char **error);

// Checks a question, as in `{"ask": "reasons", "adverse": "high"}`, and compiles what it needs.
// Free it with `treeshap_free_question`, before or after its explainer.
//
// # Safety
//
// Each pointer is NULL or valid.
struct TreeshapQuestion *treeshap_prepare(const struct TreeshapExplainer *explainer,
                                          const char *question,
                                          char **error);

// Asks a question of one row, which is a JSON object and needs no zero byte after it.
//
// The answer is `{"records": [...]}` or `{"error": "..."}`, and never NULL. Free it with
// `treeshap_free_text`.
//
// # Safety
//
// Each pointer is NULL or valid, and `request` has `n_bytes` bytes.
char *treeshap_ask(const struct TreeshapQuestion *question, const char *request, size_t n_bytes);

// The sizes that `treeshap_explain` works with; all 0 for NULL.
//
// # Safety
//
// The pointer is NULL or valid.
struct TreeshapShape treeshap_shape(const struct TreeshapExplainer *explainer);

// Explains `rows[n_rows][n_features]`, in the model's feature order. NaN is missing. A label is its
// position in the `categories` of `treeshap_describe`; CatBoost's text labels have none, and need
// `treeshap_ask`. The first call compiles the model, unless a question has.
//
// It fills `values[n_rows][n_players][n_outputs]` and `base_values[n_rows][n_outputs]`. `n_values`
// and `n_base_values` are the lengths of those arrays, and must be exactly right. After a failure
// both arrays are as they were.
//
// # Safety
//
// Each pointer is NULL or valid for its length, and the arrays do not overlap.
bool treeshap_explain(const struct TreeshapExplainer *explainer,
                      const double *rows,
                      size_t n_rows,
                      size_t n_features,
                      double *values,
                      size_t n_values,
                      double *base_values,
                      size_t n_base_values,
                      char **error);

// Frees an explainer. NULL is allowed.
//
// # Safety
//
// No other call is using it, and none will.
void treeshap_close(struct TreeshapExplainer *explainer);

// Frees a question. NULL is allowed.
//
// # Safety
//
// No other call is using it, and none will.
void treeshap_free_question(struct TreeshapQuestion *question);

// Frees an answer, a description or an error. NULL is allowed.
//
// # Safety
//
// The text came from this library, has kept its length, and is not used again.
void treeshap_free_text(char *text);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TREESHAP_H */
