#include "gdalplugin/gdal/call_stack.h"

static _Thread_local const CallFrame *innermost;

void call_enter(CallFrame *frame, CallKind kind, const void *subject, void *state)
{
    *frame = (CallFrame){innermost, kind, subject, state};
    innermost = frame;
}

void call_leave(const CallFrame *frame)
{
    innermost = frame->outer;
}

const CallFrame *call_find(CallKind kind, const CallFrame *inner)
{
    const CallFrame *frame = inner ? inner->outer : innermost;
    while (frame && frame->kind != kind)
        frame = frame->outer;
    return frame;
}

void *call_state(CallKind kind)
{
    const CallFrame *frame = call_find(kind, NULL);
    return frame ? frame->state : NULL;
}
