/* Runs before a kernel whose blocks take their work by ticket. */

typedef int *ticket_counter;

KERNEL(clear_tickets, ticket_counter, tickets) {
  if (threadIdx.x == 0) *tickets = 0;
}
