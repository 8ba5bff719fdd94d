#include "shim/firewall.h"

#include "shim/addresses.h"
#include "shim/setup.h"
#include "shim/spec.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* These lead to the host as well: "this network", loopback, multicast and broadcast. */
#define NEVER "0.0.0.0/8, 127.0.0.0/8, 224.0.0.0/3, " NETWORK_RANGE
#define PRIVATE "10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16"

struct range {
    struct in_addr address;
    uint32_t bits;
};

/* An address that the host has once had stays here. */
static struct {
    int routes;
    struct range *ranges;
    size_t count, refused;
    bool listing, missed_news;
} host;

/* The local routes are the host's addresses, and also any whole range that it answers for. */
static void ask_for_routes(void)
{
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
    } request = { { sizeof request, RTM_GETROUTE, NLM_F_REQUEST | NLM_F_DUMP },
                  { AF_INET, .rtm_table = RT_TABLE_LOCAL } };
    must(send(host.routes, &request, sizeof request, 0) > 0, "list the host's addresses");
    host.listing = true;
    host.missed_news = false;
}

int firewall_watch_host(void)
{
    struct sockaddr_nl news = { AF_NETLINK, .nl_groups = RTMGRP_IPV4_ROUTE };
    host.routes = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    must(host.routes >= 0 && bind(host.routes, (struct sockaddr *)&news, sizeof news) == 0,
         "watch the host's addresses");
    setsockopt(host.routes, SOL_NETLINK, NETLINK_GET_STRICT_CHK, &(int){ 1 }, sizeof(int));
    ask_for_routes();
    return host.routes;
}

static void remember(struct range range)
{
    for (size_t i = 0; i < host.count; i++) {
        if (memcmp(&host.ranges[i], &range, sizeof range) == 0)
            return;
    }
    struct range *ranges = reallocarray(host.ranges, host.count + 1, sizeof range);
    must(ranges != NULL, "list the host's addresses");
    host.ranges = ranges;
    host.ranges[host.count++] = range;
}

static void take_message(struct nlmsghdr *message)
{
    struct rtmsg *route = NLMSG_DATA(message);
    if (message->nlmsg_type == NLMSG_ERROR)
        errno = -((struct nlmsgerr *)NLMSG_DATA(message))->error;
    must(message->nlmsg_type != NLMSG_ERROR, "list the host's addresses");
    host.listing &= message->nlmsg_type != NLMSG_DONE;
    if (message->nlmsg_type != RTM_NEWROUTE || route->rtm_type != RTN_LOCAL)
        return;
    int left = RTM_PAYLOAD(message);
    for (struct rtattr *part = RTM_RTA(route); RTA_OK(part, left); part = RTA_NEXT(part, left)) {
        if (part->rta_type == RTA_DST)
            remember((struct range){ *(struct in_addr *)RTA_DATA(part), route->rtm_dst_len });
    }
}

static void read_routes(void)
{
    static struct nlmsghdr buffer[2048];
    for (;;) {
        if (host.missed_news && !host.listing)
            ask_for_routes();
        ssize_t left = recv(host.routes, buffer, sizeof buffer, host.listing ? 0 : MSG_DONTWAIT);
        if (left < 0 && errno == EAGAIN)
            return;
        must(left >= 0 || errno == ENOBUFS, "list the host's addresses");
        host.missed_news |= left < 0;
        for (struct nlmsghdr *each = buffer; NLMSG_OK(each, left); each = NLMSG_NEXT(each, left))
            take_message(each);
    }
}

/* A reset tells a program at once. Anything else that is dropped here fails with EPERM. */
static void write_rules(int fd)
{
    dprintf(fd,
            "%s table ip tenure {\n"
            "chain refuse { meta l4proto tcp reject with tcp reset; drop; }\n"
            "chain outbound { type filter hook output priority 0;\n"
            "oif 1 accept\n"
            "ip daddr " NETWORK_RESOLVER " udp dport 53 accept\n"
            "ip daddr { " NEVER,
            host.refused ? "flush ruleset;" : "");
    for (size_t i = 0; i < host.count; i++)
        dprintf(fd, ", %s/%u", inet_ntoa(host.ranges[i].address), host.ranges[i].bits);
    dprintf(fd, " } goto refuse\n");
    if (spec_text("network_allow"))
        dprintf(fd, "ip daddr { %s } accept\n", spec_text("network_allow"));
    dprintf(fd, "ip daddr { " PRIVATE " } goto refuse\n}\n}\n");
}

void firewall_update(int namespace)
{
    read_routes();
    if (host.refused && host.refused == host.count)
        return;
    int rules = memfd_create("rules", MFD_CLOEXEC);
    must(rules >= 0, "write the network's rules");
    write_rules(rules);
    lseek(rules, 0, SEEK_SET);
    program_run((const char *[]){ spec_text("nft"), "-f", "-", NULL }, rules, namespace);
    close(rules);
    host.refused = host.count;
}
