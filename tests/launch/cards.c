/* Cards of any length reach the other ranks, under any launcher: through its barrier, or with the argument
 * "session" in the way that sessions take. With "collected", a PMIx server has them without asking other
 * hosts. Rank 0's is short, and the others' are as long as may be. */
#include "src/launcher/client.h"
#include "tests/support/check.h"

#if STRAND_HAVE_PMIX
#include <dlfcn.h>
#include <pmix.h>

/* Flux's server has only what a barrier has brought. */
static void check_card_is_on_this_host(int rank)
{
    __typeof__(PMIx_Get) *get;
    *(void **)&get = dlsym(RTLD_DEFAULT, "PMIx_Get");
    pmix_proc_t owner = {.rank = rank};
    snprintf(owner.nspace, sizeof owner.nspace, "%s", getenv("PMIX_NAMESPACE"));
    const pmix_info_t here = {.key = PMIX_IMMEDIATE, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_value_t *value;
    CHECK_EQUAL(get(&owner, (pmix_key_t){"strand.card"}, &here, 1, &value), PMIX_SUCCESS);
    free(value->data.string);
    free(value);
}
#endif

static void make_card(int rank, char card[CARD_MAX])
{
    static const char characters[] = "0123456789abcdefghijklmnopqrstuvwxyzABC+.-_/:,%";
    uint64_t state = (uint64_t)rank + 1;
    const int length = rank ? CARD_MAX - rank : 100;
    for (int i = 0; i < length; i++)
        card[i] = characters[test_random(&state, sizeof characters - 1)];
    card[length] = '\0';
}

static void check_card(int rank)
{
    static char wanted[CARD_MAX], found[CARD_MAX];
    make_card(rank, wanted);
    CHECK_EQUAL(launcher_card(rank, found), RESULT_OK);
    CHECK(strcmp(found, wanted) == 0);
}

static void await(Result (*test)(int rank), int rank)
{
    Result result;
    while ((result = test(rank)) == RESULT_RETRY)
        usleep(2000);
    CHECK_EQUAL(result, RESULT_OK);
}

static const LauncherClient *client;

static Result barrier_has_ended(UNUSED int rank)
{
    return client->fence_test();
}

int main(int argc, char **argv)
{
    const bool session = argc > 1 && strcmp(argv[1], "session") == 0;
    char card[CARD_MAX];
    CHECK_EQUAL(launcher_start(), RESULT_OK);
    client = getenv("PMI_FD") ? &launcher_pmi : &launcher_pmix;
    make_card(launcher_job.rank, card);
    CHECK_EQUAL(launcher_announce(card, !session), RESULT_OK);
    if (!session)
        CHECK_EQUAL(launcher_await_all(false), RESULT_OK);
    for (int rank = 0; rank < launcher_job.size; rank++) {
        if (rank == launcher_job.rank)
            continue;
        if (session)
            await(client->has_announced, rank);
#if STRAND_HAVE_PMIX
        if (argc > 1 && strcmp(argv[1], "collected") == 0)
            check_card_is_on_this_host(rank);
#endif
        check_card(rank);
    }
    CHECK_EQUAL(launcher_await_all(false), RESULT_OK);
    await(barrier_has_ended, 0);
    CHECK_EQUAL(client->fence_enter(), RESULT_OK);
    await(barrier_has_ended, 0);
    launcher_finish();
    return 0;
}
