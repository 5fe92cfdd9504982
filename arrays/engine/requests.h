/* A job's requests in the scheduler: one hipFile batch, kept full. One thread uses it at a time. */

#pragma once

#include "arrays/engine/files.h"
#include "arrays/plan/pieces.h"

struct requests;

/* With room for what the plan needs from `first` on. */
int requests_create(const struct plan *plan, size_t first, struct requests **created);
/* Returns once the memory will not be touched again. NULL is allowed, here and in the next. */
void requests_destroy(struct requests *requests);
/* Whether any has been added and not yet collected. */
bool requests_are_out(const struct requests *requests);

bool requests_have_room(const struct requests *requests);
void requests_add(struct requests *requests, const struct request *request, struct open_file *file);
int requests_submit(struct requests *requests);
/* Takes those that have ended, without waiting. Gives the first failure. */
int requests_collect(struct requests *requests);
void requests_cancel(struct requests *requests);
/* Has `ready` called, under a lock, once all have ended or, if there are `more`, enough. */
void requests_watch(struct requests *requests, bool more, void (*ready)(void *), void *context);

hipFileIOParams_t request_params(const struct request *request, bool write, hipFileHandle_t file);
/* Errors name the file and the array. */
int request_result(const struct request *request, bool write, const hipFileIOEvents_t *event);
