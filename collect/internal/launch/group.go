package launch

// A process may read another only if their groups are equal. A job can run under
// a project's group, while a login always gets its user's first one.

// underGroup runs a command line, $2, under the group $1 if the user has processes
// of that group here. Where there are none, the ranks came by ssh too. The user
// must be a member, or sg would ask for a password.
const underGroup = `g=$(getent group -- "$1"); n=${g#*:*:}; n=${n%%:*}; ` +
	`case " $(id -G) " in " $n "*) ;; *" $n "*) ` +
	/**/ `pgrep -U "$(id -u)" -G "$n" >/dev/null && command -v sg >/dev/null && exec sg "${g%%:*}" -c "exec $2";; ` +
	`esac; eval "exec $2"`

// inGroup wraps a command so that it runs under a job's group.
func inGroup(group string, argv []string) []string {
	if group == "" {
		return argv
	}
	return []string{"/bin/sh", "-c", underGroup, "hangdump", group, commandLine(argv)}
}
