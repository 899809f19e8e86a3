// What the rabbitmq module shares with its states.
#pragma once

#include "func/registry.h"

namespace brine::rabbitmq {

inline constexpr Param kRunas{"runas=None", "The system user to run RabbitMQ's programs as."};
inline constexpr Param kPattern{"pattern", "A regular expression for the names of queues and exchanges."};
inline constexpr Param kDefinition{"definition", "Its settings, as a dict or JSON."};
inline constexpr Param kApplyTo{"apply_to=None", "queues, exchanges or all."};
inline constexpr Param kNodeHost{"host", "The host of a node in the cluster."};
inline constexpr Param kNodeName{"user='rabbit'", "That node's name, before the @."};
inline constexpr Param kRamNode{"ram_node=None", "Keep the metadata in memory only."};
inline constexpr Param kUpstream[] = {{"name", "The upstream."},
                                      {"uri", "Its AMQP address, or a list of them."},
                                      {"prefetch_count=None", "How many messages may be unacknowledged."},
                                      {"reconnect_delay=None", "Seconds to wait before connecting again."},
                                      {"ack_mode=None", "on-confirm, on-publish or no-ack."},
                                      {"trust_user_id=None", "Keep the user ids of its messages."},
                                      {"exchange=None", "The exchange there, if it has another name."},
                                      {"max_hops=None", "How many links a message may cross."},
                                      {"expires=None", "Milliseconds for which the queue there outlives the link."},
                                      {"message_ttl=None", "Milliseconds for which a message waits there."},
                                      {"ha_policy=None", "The x-ha-policy of the queue there."},
                                      {"queue=None", "The queue there, if it has another name."},
                                      kRunas};

std::optional<std::string> without_rabbitmq(Context& context);

// Those of kUpstream that are set, by RabbitMQ's names.
Dict upstream_definition(const Args& args);
Value policy_definition(const Args& args);

}  // namespace brine::rabbitmq
