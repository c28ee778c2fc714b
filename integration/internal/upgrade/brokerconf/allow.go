package brokerconf

import (
	"fmt"
	"regexp"
	"strings"

	"example.com/warren/integration/internal/upgrade/report"
)

// allowed are the keys that change how a broker treats messages, and can name no host, port or path.
var allowed = keys(`
	channel_max channel_max_per_node channel_operation_timeout classic_queue.default_version
	cluster_keepalive_interval cluster_partition_handling cluster_queue_limit cluster_exchange_limit
	collect_statistics collect_statistics_interval connection_max consumer_max_per_channel consumer_timeout
	default_consumer_prefetch default_queue_type delegate_count deprecated_features.permit.*
	frame_max initial_frame_max handshake_timeout heartbeat link_max_per_session session_max_per_connection
	lazy_queue_explicit_gc_run_operation_threshold max_message_size message_interceptors.incoming.*
	mirroring_sync_batch_size mnesia_table_loading_retry_limit mnesia_table_loading_retry_timeout
	msg_store_file_size_limit net_ticktime password_hashing_module queue_explicit_gc_run_operation_threshold
	queue_index_embed_msgs_below queue_leader_locator queue_master_locator quorum_queue.*
	raft.segment_max_entries raft.wal_max_size_bytes raft.wal_max_entries raft.wal_max_batch_size raft.snapshot_chunk_size
	vhost_max vm_memory_calculation_strategy vm_memory_high_watermark_paging_ratio memory_monitor_interval
	background_gc_enabled background_gc_target_interval`)

// harnessOwn are the keys that describe the machine and the way in to it. The harness has its own.
var harnessOwn = keys(`
	listeners.* num_acceptors.* tcp_listen_options.* ssl_* ssl_options.* distribution.* proxy_protocol reverse_dns_lookups
	auth_mechanisms.* loopback_users loopback_users.* anonymous_login_* default_user default_pass default_vhost
	default_user_tags.* default_permissions.* default_users.* load_definitions definitions.* cluster_name cluster_tags.* node_tags.*
	log.* *_dir *.data_dir disk_free_limit.* vm_memory_high_watermark.* total_memory_available_override_value
	management.* management_agent.* prometheus.* web_mqtt.* web_stomp.* *.listeners.* stream.advertised_*`)

// plainValue keeps out paths, URLs and $(VARIABLES), whatever the key.
var plainValue = regexp.MustCompile(`^[\w.+-]+$`)

var (
	replacedSetting = report.Finding{
		Severity: report.Note,
		Summary:  "Replaced by the harness's own listeners, certificates, paths, logins and resource limits",
		Fix:      "Start one node of the target version with your real file, to see that it still accepts these keys.",
	}
	withheldSetting = report.Finding{
		Severity: report.Warning,
		Summary:  "Not rehearsed: the setting may name another host or a file, so no broker was given it",
		Fix:      "Try it on a staging cluster of the target version.",
	}
)

// Sanitise returns the settings that a rehearsal may use, and a finding for each of the others.
// No finding holds the value of a setting that was left out.
func (c Conf) Sanitise() (Conf, []report.Finding) {
	var safe Conf
	var findings []report.Finding
	for _, s := range c {
		where := fmt.Sprintf("line %d", s.Line)
		switch {
		case allowed.MatchString(s.Key) && plainValue.MatchString(s.Value) && s.Value != "pause_if_all_down":
			safe = append(safe, s)
		case allowed.MatchString(s.Key):
			findings = append(findings, withheldSetting.About(s.Subject(), where+": its value depends on other nodes or the environment, or is not a plain word or number"))
		case harnessOwn.MatchString(s.Key) && !strings.Contains(s.Key, "oauth"):
			findings = append(findings, replacedSetting.About(s.Subject(), where))
		default:
			findings = append(findings, withheldSetting.About(s.Subject(), where+": not among the keys that are known to stay on the node"))
		}
	}
	return safe, findings
}

// keys compiles a list of keys, in which * stands for anything.
func keys(list string) *regexp.Regexp {
	pattern := strings.Join(strings.Fields(regexp.QuoteMeta(list)), "|")
	return regexp.MustCompile("^(" + strings.ReplaceAll(pattern, `\*`, ".*") + ")$")
}
