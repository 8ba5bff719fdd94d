#include "microvm/guest/network.h"

#include "microvm/wire/frame.h"

#include <arpa/inet.h>
#include <err.h>
#include <net/if.h>
#include <net/route.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

void network_start(struct in_addr resolver)
{
    static bool started;
    if (started)
        return;
    started = true;

    struct ifreq card = { .ifr_name = "eth0", .ifr_flags = IFF_UP };
    struct sockaddr_in gateway = { AF_INET, .sin_addr = { inet_addr(GUEST_GATEWAY) } };
    struct rtentry route = {
        .rt_dst = { AF_INET },
        .rt_genmask = { AF_INET },
        .rt_flags = RTF_UP | RTF_GATEWAY,
    };
    memcpy(&route.rt_gateway, &gateway, sizeof gateway);
    int control = socket(AF_INET, SOCK_DGRAM, 0);
    if (ioctl(control, SIOCSIFFLAGS, &card) < 0 || ioctl(control, SIOCADDRT, &route) < 0)
        err(1, "cannot start the network");
    close(control);

    FILE *file = fopen("/etc/resolv.conf", "we");
    if (!file)
        err(1, "cannot write /etc/resolv.conf");
    fprintf(file, "nameserver %s\noptions edns0\n", inet_ntoa(resolver));
    fclose(file);
}
