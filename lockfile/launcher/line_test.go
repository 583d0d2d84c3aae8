package launcher

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// In each line, ^ marks the program, | the first of the server's own arguments, and ! a shell's script.
func TestSplit(t *testing.T) {
	for _, want := range []string{
		"^node |a.js -v",
		"^npx -y server |--port 80",
		"^npx ./folder |docs",
		"env A=1 ^uvx server |docs",
		"^env |A=1 node a.js",
		"^docker run -it -e A=1 image |-e B=2",
		"^docker run --entrypoint sh image |-c !true name",
		"^bash |-o pipefail -ec !true",
		"^bash |script -c word",
		"^docker run --privileged image word",
	} {
		line := Split(strings.Fields(strings.NewReplacer("^", "", "|", "", "!", "").Replace(want)))
		var got []string
		for i, word := range line.Words {
			for mark, is := range map[string]bool{
				"^": i == line.Program, "|": i == line.Arguments, "!": line.IsShellScript(i),
			} {
				if is {
					word = mark + word
				}
			}
			got = append(got, word)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestAssignment(t *testing.T) {
	line := Split(strings.Fields("env A=1 docker run -e B=2=3 -ieC=4 --env=D=5 -e E -l F=6 image -e G=7"))
	var got []Assignment
	for i := range line.Words {
		if a, ok := line.Assignment(i); ok {
			got = append(got, a)
		}
	}
	if want := "[{ A 1} { B 2=3} {-ie C 4} {--env= D 5}]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestParsePodmansOwnFlags(t *testing.T) {
	got, _, err := ParseDocker(strings.Fields("podman run -i --replace --userns=keep-id --network pasta " +
		"-v ./a:/a:Z -v ./b:/b:O -v ./c:/c:z,ro --security-opt label=disable localhost/image"))
	want := DockerRun{
		Image: "localhost/image", AllowNet: new(true), Overridden: []string{"--userns", "--security-opt"},
		Mounts: []Mount{{"./a", "/a", false}, {"./b", "/b", true}, {"./c", "/c", true}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestParseDocker(t *testing.T) {
	got, isRun, err := ParseDocker(strings.Fields("podman container run -it -eA=b -v ./in:/in:ro -u 0 --net=none " +
		"--mount type=bind,src=out,dst=/out --cpus 1.5 image:1 -v x"))
	want := DockerRun{
		Image: "image:1", Args: []string{"-v", "x"}, Env: []string{"A=b"}, AllowNet: new(false), CPUs: 1.5,
		Mounts: []Mount{{"./in", "/in", true}, {"./out", "/out", false}}, Overridden: []string{"-u"},
	}
	if !isRun || err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for flags, want := range map[string]string{
		"--privileged image":    "nothing like docker's --privileged",
		"-v volume:/data image": "one of Docker's volumes",
		"-v ./data:data image":  "no absolute path",
		"--network mine image":  "can't join",
		"--cpus many image":     "can't be",
		"-i --rm":               "names no image",
	} {
		_, isRun, err := ParseDocker(strings.Fields("docker run " + flags))
		if isRun || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", flags, err, want)
		}
	}
}

func TestLastOfDockersRepeatedFlagsCounts(t *testing.T) {
	got, _, err := ParseDocker(strings.Fields(
		"docker run -w /a -m 4g --cpus 4 --pids-limit 900 --workdir=/b -m 1g --cpus 1 --pids-limit 9 notes"))
	if err != nil || got.WorkDir != "/b" || got.Memory != "1g" || got.CPUs != 1 || got.Pids != 9 {
		t.Errorf("got %+v, %v", got, err)
	}
}
