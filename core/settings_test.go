package core

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

// settingCases has, for each variable, the Config that it gives and the ways in which people type it.
var settingCases = map[string]struct {
	want  Config
	typed []string
}{
	"KEY":                 {Config{}, []string{strings.Repeat("07", KeySize)}},
	"NAME":                {Config{Name: "Store 1"}, []string{"Store 1"}},
	"ADMIN_TOKEN":         {Config{}, []string{"A-token-of-some-length"}}, // Only the command reads it.
	"JOIN_TIMEOUT":        {Config{}, []string{"3s"}},                     // Package group reads these five.
	"COLLECTIVE_TIMEOUT":  {Config{}, []string{"3s"}},
	"GROUP_LISTEN":        {Config{}, []string{"0.0.0.0"}},
	"JOB_ID":              {Config{}, []string{"7"}},
	"MASTER_PORT":         {Config{}, []string{"7400"}},
	"VERBS_DEVICES":       {Config{Verbs: Verbs{Devices: []string{"mlx5_0", "mlx4_0:2"}}}, []string{"mlx5_0,mlx4_0:2", "mlx5_0, mlx4_0:2,", "mlx5_0 mlx4_0:2"}},
	"VERBS_GID_INDEX":     {Config{Verbs: Verbs{GIDIndex: new(0)}}, []string{"0", "00"}},
	"VERBS_TRAFFIC_CLASS": {Config{Verbs: Verbs{TrafficClass: 106}}, []string{"106", "0106", "0x6a", "0X6A"}},
	"VERBS_SERVICE_LEVEL": {Config{Verbs: Verbs{ServiceLevel: 15}}, []string{"15"}},
	"SOCKET_DIR":          {Config{SocketDir: "/run/Lanes"}, []string{"/run/Lanes"}},
	"ENCRYPTION":          {Config{Encryption: EncryptAlways}, []string{"always", "Always", "ALWAYS"}},
	"LANES":               {Config{Lanes: []string{"tcp", "shm"}}, []string{"tcp,shm", "TCP, Shm", "tcp shm", "tcp,shm,"}},
	"LABELS":              {Config{Labels: map[string]string{"rack": "R1", "q": "a=b"}}, []string{"rack=R1,q=a=b", "rack = R1, q=a=b,"}},
	"SPINNERS":            {Config{Spinners: -1}, []string{"0", "-1"}},
	"LANE_TIMEOUT":        {Config{LaneTimeout: 1500 * time.Millisecond}, []string{"1500ms", "1.5s", "1.5 S", "1s 500ms"}},
	"SESSION_TIMEOUT":     {Config{SessionTimeout: 2 * time.Minute}, []string{"2m", "120s"}},
	"CLOSE_TIMEOUT":       {Config{CloseTimeout: time.Second}, []string{"1s"}},
	"POLICY_INTERVAL":     {Config{PolicyInterval: time.Hour}, []string{"1h"}},
	"MAX_ENDPOINTS":       {Config{Limits: Limits{Endpoints: 10}}, []string{"10", "010", "+10"}},
	"MAX_HANDSHAKES":      {Config{Limits: Limits{Handshakes: 3}}, []string{"3"}},
	"MAX_STREAMS":         {Config{Limits: Limits{Streams: 4}}, []string{"4"}},
	"MAX_MESSAGE":         {Config{Limits: Limits{MaxMessage: 64 << 10}}, []string{"65536", "64k", "64K", "64KB", "64KiB", "64 kib", "64Ki"}},
	"MAX_BUFFERS":         {Config{Limits: Limits{Buffers: 3 << 29}}, []string{"1.5G", "1536MiB", "1536Mi"}},
	"MAX_BACKLOG":         {Config{Limits: Limits{Backlog: 1 << 20}}, []string{"1m"}},
	"MAX_REPLAY":          {Config{Limits: Limits{Replay: 2 << 20}}, []string{"2M"}},
	"MAX_REPLIES":         {Config{Limits: Limits{Replies: 3 << 20}}, []string{"3MB"}},
	"MAX_LOANS":           {Config{Limits: Limits{Loans: 1 << 40}}, []string{"1T"}},
	"MAX_SHM":             {Config{Limits: Limits{SharedMemory: 100}}, []string{"100", "100B"}},
}

func TestEveryVariableAsPeopleTypeIt(t *testing.T) {
	for name := range new(Config).variables() {
		c, covered := settingCases[name]
		if !covered {
			t.Errorf("%s has no test", name)
		}
		for _, text := range c.typed {
			for _, typed := range []string{text, " " + text + "\n", text + "\r\n"} {
				var got Config
				strangers, err := got.readEnvironment([]string{"PATH=/bin", variablePrefix + name + "=" + typed})
				if err != nil || strangers != nil || !reflect.DeepEqual(got, c.want) {
					t.Errorf("%s=%q: %+v, %v, %v", name, typed, got, strangers, err)
				}
			}
		}
		var got Config
		if _, err := got.readEnvironment([]string{variablePrefix + name + "= "}); err != nil || !reflect.DeepEqual(got, Config{}) {
			t.Errorf("%s, blank: %+v, %v", name, got, err)
		}
	}
}

func TestConfigWinsOverTheEnvironment(t *testing.T) {
	for name, c := range settingCases {
		t.Setenv(variablePrefix+name, c.typed[0])
	}
	mine := Config{
		Name: "mine", AdminToken: "a-token-of-my-own-choice", Labels: map[string]string{"rack": "R2", "q": ""}, Encryption: EncryptNever, Lanes: []string{"tcp"}, SocketDir: "mine", Spinners: 1,
		LaneTimeout: time.Minute, SessionTimeout: time.Minute, CloseTimeout: time.Minute, PolicyInterval: time.Minute,
		Verbs: Verbs{[]string{"mine"}, new(3), 1, 2}, linger: true,
		Limits: Limits{1 << 21, 1 << 22, 1 << 23, 1 << 24, 1 << 25, 1 << 26, 1 << 27, 1 << 28, 1 << 29, 1 << 30},
	}
	got := openNode(t, mine).config
	got.Key, got.Logger, got.Spinners = nil, nil, mine.Spinners // Spinners is cut down to fit the machine.
	if !reflect.DeepEqual(got, mine) {
		t.Errorf("got %+v\nwant %+v", got, mine)
	}

	n := openNode(t, Config{Labels: map[string]string{"rack": "R2"}})
	if s := n.Snapshot().Node; s.Name != "Store 1" || s.Labels["rack"] != "R2" || s.Labels["q"] != "a=b" || nodeBudget(n, "endpoints").Limit != 10 {
		t.Errorf("the environment does not fill the rest: %+v", n.Snapshot())
	}
}

func TestMisspeltVariablesAreNamed(t *testing.T) {
	for assignment, text := range map[string]string{
		"WASMLANE_LANE=tcp":               `"WASMLANE_LANE" is not a setting; the nearest is WASMLANE_LANES`,
		"WASMLANE_SESION_TIMOUT=1s":       "the nearest is WASMLANE_SESSION_TIMEOUT",
		"WASMLANE_SOCKETDIR=/run":         "the nearest is WASMLANE_SOCKET_DIR",
		"WASMLANE_lanes=tcp":              "the nearest is WASMLANE_LANES",
		"WASMLANE_LANES=shm,tpc":          `WASMLANE_LANES: "tpc" is not one of shm, tcp, verbs; the nearest is tcp`,
		"WASMLANE_LANES=,":                "names no lane",
		"WASMLANE_ENCRYPTION=allways":     "the nearest is always",
		"WASMLANE_LANE_TIMEOUT=5":         `WASMLANE_LANE_TIMEOUT: "5" is not a time above zero with a unit`,
		"WASMLANE_LANE_TIMEOUT=-5s":       "above zero",
		"WASMLANE_LANE_TIMEOUT=1ms":       "LaneTimeout is 1ms, and must be at least 10ms",
		"WASMLANE_MAX_ENDPOINTS=1,000":    "not a whole number",
		"WASMLANE_MAX_ENDPOINTS=0":        "above zero",
		"WASMLANE_SPINNERS=none":          "not a whole number",
		"WASMLANE_MAX_MESSAGE=1,5G":       "not a size",
		"WASMLANE_MAX_MESSAGE=1e30":       "not a size",
		"WASMLANE_MAX_MESSAGE=9999999T":   "not a size",
		"WASMLANE_MAX_MESSAGE=1k":         "Limits.MaxMessage is 1024, and must be at least 65536",
		"WASMLANE_VERBS_SERVICE_LEVEL=16": "from 0 to 15",
		"WASMLANE_VERBS_GID_INDEX=-1":     "from 0 to 255",
		"WASMLANE_LABELS=rack":            `"rack" is not of the form name=value`,
	} {
		t.Run(assignment, func(t *testing.T) {
			name, value, _ := strings.Cut(assignment, "=")
			t.Setenv(name, value)
			_, err := Open(Config{Key: testKey})
			wantError(t, err, text)
		})
	}
}

func TestUnrelatedVariableIsOnlyMentioned(t *testing.T) {
	var book logBook
	t.Setenv("WASMLANE_SERVICE_HOST", "a secret")
	if openNode(t, Config{Logger: book.logger()}); book.count("WASMLANE_SERVICE_HOST") != 1 || book.count("secret") != 0 {
		t.Errorf("the log says: %s", &book)
	}
}

func TestBadConfigIsNamed(t *testing.T) {
	for text, config := range map[string]Config{
		`Config.Lanes: "smh" is not one of shm, tcp, verbs; the nearest is shm`: {Lanes: []string{"smh"}},
		"Config.Verbs: GIDIndex is -1":                                          {Verbs: Verbs{GIDIndex: new(-1)}},
		"the nearest is never":                                                  {Encryption: "nevr"},
		"SessionTimeout is 30ns":                                                {SessionTimeout: 30},
		"Limits.Endpoints is -1":                                                {Limits: Limits{Endpoints: -1}},
		"Limits.Buffers is 65536":                                               {Limits: Limits{Buffers: 64 << 10}},
		"Name may have 256 bytes":                                               {Name: strings.Repeat("n", 257)},
	} {
		config.Key = testKey
		_, err := Open(config)
		wantError(t, err, text)
	}
}
