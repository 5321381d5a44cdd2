package group

import (
	"net"
	"slices"
)

// byHost lists a group's ranks for each host. Those that listen on one address share a host.
func (j *job) byHost(members []int) (hosts [][]int) {
	indexes := map[string]int{}
	for rank, jobRank := range members {
		host, _, _ := net.SplitHostPort(j.claims[jobRank].Address) // A job of one has no address.
		if _, ok := indexes[host]; !ok {
			indexes[host], hosts = len(hosts), append(hosts, nil)
		}
		hosts[indexes[host]] = append(hosts[indexes[host]], rank)
	}
	return hosts
}

// teamSize bounds the ranks of one host for which a captain speaks.
const teamSize = 8

// teams divide a group for its smallest messages, which only captains send across the network.
type teams struct {
	// own is this rank's team, the captain first.
	own      []int
	captains []int
	// place is the index of this rank's captain.
	place int
}

func formTeams(hosts [][]int, rank int) (t teams) {
	for _, host := range hosts {
		for team := range slices.Chunk(host, teamSize) {
			if slices.Contains(team, rank) {
				t.own, t.place = team, len(t.captains)
			}
			t.captains = append(t.captains, team[0])
		}
	}
	return t
}
