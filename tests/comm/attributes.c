/* Attributes and their callbacks, by the current names and the deprecated ones, on all three kinds of owner.
 */
#include "tests/support/test.h"

#include <limits.h>

/* Values point into this, and deletions write their letters down. */
static char letters[] = "abcdefgh", deletions[32];
static int refusal;

static void check_deleted(const char *wanted)
{
    CHECK(strcmp(deletions, wanted) == 0);
    memset(deletions, 0, sizeof deletions);
}

static int note_deletion(const void *value, const void *extra)
{
    CHECK(extra == &refusal);
    if (!refusal)
        deletions[strlen(deletions)] = *(const char *)value;
    return refusal;
}

static int comm_deleted(MPI_Comm comm, int keyval, void *value, void *extra)
{
    void *still;
    int flag;
    MPI_Comm_get_attr(comm, keyval, &still, &flag);
    CHECK(flag && still == value);
    return note_deletion(value, extra);
}

static int type_deleted(MPI_Datatype type, int keyval, void *value, void *extra)
{
    CHECK(type != MPI_DATATYPE_NULL && keyval != MPI_KEYVAL_INVALID);
    return note_deletion(value, extra);
}

static int win_deleted(MPI_Win win, int keyval, void *value, void *extra)
{
    CHECK(win != MPI_WIN_NULL && keyval != MPI_KEYVAL_INVALID);
    return note_deletion(value, extra);
}

/* The copy gets the next letter; an 'h' is refused, and a 'g' is not passed on. */
static int next_letter(MPI_Comm comm, int keyval, void *extra, void *value, void *copy, int *flag)
{
    CHECK(comm != MPI_COMM_NULL && keyval != MPI_KEYVAL_INVALID && extra == &refusal);
    const char letter = *(char *)value;
    *(char **)copy = (char *)value + 1;
    *flag = letter != 'g';
    return letter == 'h' ? MPI_ERR_ACCESS : MPI_SUCCESS;
}

static char letter_of(MPI_Comm comm, int keyval)
{
    char *value;
    int flag;
    CHECK_EQUAL(MPI_Comm_get_attr(comm, keyval, &value, &flag), MPI_SUCCESS);
    return (char)(flag ? *value : '-');
}

static void test_copies_and_deletions(void)
{
    MPI_Comm comm, copy;
    MPI_Request request;
    int shifted, same, dropped;
    MPI_Comm_create_keyval(next_letter, comm_deleted, &shifted, &refusal);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, comm_deleted, &same, &refusal);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &dropped, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    CHECK_EQUAL(letter_of(comm, same), '-');
    MPI_Comm_set_attr(comm, same, &letters[3]);
    MPI_Comm_set_attr(comm, shifted, &letters[0]);
    MPI_Comm_set_attr(comm, dropped, &letters[5]);
    MPI_Comm_dup(comm, &copy);
    CHECK(letter_of(copy, shifted) == 'b' && letter_of(copy, same) == 'd' && letter_of(copy, dropped) == '-');
    MPI_Comm_free(&copy);
    check_deleted("bd");

    /* A nonblocking duplicate has the attributes of the moment of the call. */
    MPI_Comm_idup(comm, &copy, &request);
    MPI_Comm_set_attr(comm, shifted, &letters[6]);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&copy);
    check_deleted("abd");
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_free(&copy);
    MPI_Comm_split(comm, 0, 0, &copy);
    MPI_Comm_free(&copy);
    check_deleted("d");

    MPI_Comm_delete_attr(comm, same);
    CHECK_EQUAL(letter_of(comm, same), '-');
    MPI_Comm_free_keyval(&shifted);
    MPI_Comm_free_keyval(&same);
    MPI_Comm_free_keyval(&dropped);
    CHECK_EQUAL(shifted, MPI_KEYVAL_INVALID);
    MPI_Comm_free(&comm);
    check_deleted("dg");
}

static void test_failing_callbacks(void)
{
    MPI_Comm comm, copy;
    MPI_Request request;
    int keyval;
    MPI_Comm_create_keyval(next_letter, comm_deleted, &keyval, &refusal);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

    /* A failure in one process fails the duplicate in all, and the others' copies are deleted. */
    const int error_class = world_rank ? MPI_ERR_OTHER : MPI_ERR_ACCESS;
    const char *words = world_rank ? "another process" : "copy callback";
    MPI_Comm_set_attr(comm, keyval, &letters[world_rank ? 0 : 7]);
    CHECK_ERROR(MPI_Comm_dup(comm, &copy), error_class, words);
    CHECK(copy == MPI_COMM_NULL);
    CHECK_EQUAL(MPI_Comm_idup(comm, &copy, &request), MPI_SUCCESS);
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), error_class, words);
    check_deleted(world_rank ? "bb" : "");

    refusal = MPI_ERR_IO;
    CHECK_ERROR(MPI_Comm_set_attr(comm, keyval, &letters[2]), MPI_ERR_IO, "delete callback");
    CHECK_ERROR(MPI_Comm_delete_attr(comm, keyval), MPI_ERR_IO, "delete callback");
    CHECK_ERROR(MPI_Comm_free(&comm), MPI_ERR_IO, "delete callback");
    refusal = MPI_SUCCESS;
    CHECK_EQUAL(MPI_Comm_free(&comm), MPI_SUCCESS);
    check_deleted(world_rank ? "a" : "h");
    MPI_Comm_free_keyval(&keyval);
}

static void test_deprecated_names(void)
{
    int keyval, flag;
    char *value;
    MPI_Keyval_create(MPI_DUP_FN, comm_deleted, &keyval, &refusal);
    MPI_Attr_put(MPI_COMM_WORLD, keyval, &letters[2]);
    MPI_Attr_get(MPI_COMM_WORLD, keyval, &value, &flag);
    CHECK(flag && *value == 'c' && letter_of(MPI_COMM_WORLD, keyval) == 'c');
    MPI_Attr_delete(MPI_COMM_WORLD, keyval);
    check_deleted("c");
    MPI_Keyval_free(&keyval);
    CHECK_EQUAL(keyval, MPI_KEYVAL_INVALID);
}

static void test_other_owners(void)
{
    int type_key, win_key, flag;
    char *value;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, type_deleted, &type_key, &refusal);
    MPI_Win_create_keyval(MPI_WIN_DUP_FN, win_deleted, &win_key, &refusal);
    MPI_Datatype type, copy;
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_attr(type, type_key, &letters[0]);
    MPI_Type_dup(type, &copy);
    MPI_Type_free(&type);
    MPI_Type_get_attr(copy, type_key, &value, &flag);
    CHECK(flag && *value == 'a');
    MPI_Type_delete_attr(copy, type_key);
    check_deleted("aa");
    MPI_Type_free(&copy);
    MPI_Win win;
    MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_SELF, &win);
    MPI_Win_set_attr(win, win_key, &letters[1]);
    MPI_Win_get_attr(win, win_key, &value, &flag);
    CHECK(flag && *value == 'b');
    MPI_Win_delete_attr(win, win_key);
    MPI_Win_set_attr(win, win_key, &letters[2]);
    MPI_Win_free(&win);
    check_deleted("bc");

    CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_WORLD, type_key, NULL), MPI_ERR_KEYVAL, "made for datatypes");
    CHECK_ERROR(MPI_Type_free_keyval(&win_key), MPI_ERR_KEYVAL, "made for windows");
    int stale = type_key;
    CHECK_EQUAL(MPI_Type_free_keyval(&type_key), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Win_free_keyval(&win_key), MPI_SUCCESS);
    CHECK_ERROR(MPI_Type_free_keyval(&stale), MPI_ERR_KEYVAL, "not a key");
    CHECK_ERROR(MPI_Comm_delete_attr(MPI_COMM_WORLD, win_key), MPI_ERR_KEYVAL, "MPI_KEYVAL_INVALID");
    CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL, "can only be read");
}

static int predefined(int keyval)
{
    int *value, flag;
    MPI_Comm_get_attr(MPI_COMM_WORLD, keyval, &value, &flag);
    CHECK(flag);
    return *value;
}

static void test_predefined(void)
{
    CHECK_EQUAL(predefined(MPI_TAG_UB), INT_MAX);
    CHECK_EQUAL(predefined(MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQUAL(predefined(MPI_HOST), MPI_PROC_NULL);
    CHECK_EQUAL(predefined(MPI_WTIME_IS_GLOBAL), 1);
    CHECK_EQUAL(predefined(MPI_APPNUM), 0);
    CHECK(predefined(MPI_UNIVERSE_SIZE) >= world_size);
}

/* MPI still works in the callbacks that MPI_Finalize runs. */
static int deleted_at_the_end(MPI_Comm comm, int keyval, void *value, void *extra)
{
    int finalized;
    MPI_Finalized(&finalized);
    CHECK(!finalized);
    CHECK_EQUAL(MPI_Barrier(MPI_COMM_WORLD), MPI_SUCCESS);
    return comm_deleted(comm, keyval, value, extra);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_copies_and_deletions();
    test_failing_callbacks();
    test_deprecated_names();
    test_predefined();
    test_return_errors();
    test_other_owners();
    for (int i = 0; i < 3; i++) {
        int keyval;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, deleted_at_the_end, &keyval, &refusal);
        MPI_Comm_set_attr(i < 2 ? MPI_COMM_SELF : MPI_COMM_WORLD, keyval, &letters[i]);
        MPI_Comm_free_keyval(&keyval);
    }
    test_finish();
    check_deleted("bac");
    return 0;
}
