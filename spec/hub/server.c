/* A server for the specs, on two ports of the loopback address: hub_server SCRIPT.
 *
 * It prints the ports, and ends when its output is closed. For each connection a process of its own runs the Lua
 * script, with the socket as its standard input and output. The script gets the port that was called, then both. */
#include <arpa/inet.h>
#include <lauxlib.h>
#include <lualib.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { PORTS = 2 };

static int listen_on_loopback(int *port) {
  struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
    perror("hub_server");
    exit(1);
  }
  *port = ntohs(address.sin_port);
  return listener;
}

static _Noreturn void answer(int connection, const char *script, int called, const int *ports) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  signal(SIGPIPE, SIG_DFL);
  dup2(connection, STDIN_FILENO);
  dup2(connection, STDOUT_FILENO);
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  int outcome = luaL_loadfile(L, script);
  if (outcome == LUA_OK) {
    lua_pushinteger(L, called);
    for (int i = 0; i < PORTS; i++) lua_pushinteger(L, ports[i]);
    outcome = lua_pcall(L, 1 + PORTS, 0, 0);
  }
  if (outcome != LUA_OK) fprintf(stderr, "hub_server: %s\n", lua_tostring(L, -1));
  fflush(stdout);
  _exit(outcome);
}

int main(int count, char **arguments) {
  if (count != 2) return 2;
  int ports[PORTS];
  struct pollfd watched[PORTS + 1] = {[PORTS] = {STDOUT_FILENO}};
  for (int i = 0; i < PORTS; i++) watched[i] = (struct pollfd){listen_on_loopback(&ports[i]), POLLIN};
  printf("%d %d\n", ports[0], ports[1]);
  fflush(stdout);
  signal(SIGCHLD, SIG_IGN);
  while (poll(watched, PORTS + 1, -1) > 0 && !watched[PORTS].revents) {
    for (int i = 0; i < PORTS; i++) {
      int connection = watched[i].revents ? accept(watched[i].fd, NULL, NULL) : -1;
      if (connection < 0) continue;
      if (fork() == 0) answer(connection, arguments[1], ports[i], ports);
      close(connection);
    }
  }
  return 0;
}
