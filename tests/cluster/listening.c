/* Starts the network as a job of several hosts would, and prints the address that it listens on. */
#include "endpoints/endpoints.h"
#include "tests/support/test.h"

#include <netdb.h>

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK_EQUAL(endpoints_start_network(false), RESULT_OK);
    for (int descriptor = 3; descriptor < 1024; descriptor++) {
        struct sockaddr_storage address = {0};
        socklen_t size = sizeof address;
        char host[NI_MAXHOST];
        if (getsockname(descriptor, (struct sockaddr *)&address, &size) == 0 &&
            address.ss_family != AF_UNIX &&
            getnameinfo((struct sockaddr *)&address, size, host, sizeof host, NULL, 0, NI_NUMERICHOST) == 0)
            puts(host);
    }
    return test_finish();
}
