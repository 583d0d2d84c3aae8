package install

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
)

func TestPodmansLoginCountsBesideDockersSettings(t *testing.T) {
	home := t.TempDir()
	for _, variable := range []string{"HOME", "USERPROFILE", "XDG_RUNTIME_DIR", "DOCKER_CONFIG"} {
		t.Setenv(variable, home)
	}
	t.Setenv("REGISTRY_AUTH_FILE", "")
	entry := func(key, user string) string {
		return fmt.Sprintf(`%q: {"auth": %q}`, key, base64.StdEncoding.EncodeToString([]byte(user+":made-up")))
	}
	for file, entries := range map[string]string{
		"config.json": entry("both.example", "docker"),
		"containers/auth.json": entry("both.example", "podman") + "," + entry("podman.example", "all") + "," +
			entry("podman.example/team", "team") + "," + entry("docker.io", "hub"),
	} {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(home, file)), 0o700)
		if err := os.WriteFile(filepath.Join(home, file), []byte(`{"auths": {`+entries+`}}`), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for image, want := range map[string]string{
		"both.example/server": "docker", "podman.example/server": "all", "podman.example/team/server": "team",
		"podman.example/teammate/server": "all", "team/server": "hub", "podman.example.test/server": "",
	} {
		repository, _ := name.NewRepository(image)
		login, err := DockerLogin(t.Context(), repository).Authorization()
		if err != nil || login.Username != want {
			t.Errorf("%s: got %+v, %v, want the user %q", image, login, err, want)
		}
	}
}
