#include "src/op/floating.h"

void floating_capture(Floating *floating)
{
    fegetmode(&floating->mode);
    floating->exceptions = 0;
}

void floating_enter(const Floating *floating, fenv_t *own)
{
    feholdexcept(own);
    fesetmode(&floating->mode);
    fedisableexcept(FE_ALL_EXCEPT);
}

void floating_leave(Floating *floating, const fenv_t *own)
{
    floating->exceptions |= fetestexcept(FE_ALL_EXCEPT);
    fesetenv(own);
}

void floating_raise(const Floating *floating)
{
    if (floating->exceptions)
        feraiseexcept(floating->exceptions);
}
