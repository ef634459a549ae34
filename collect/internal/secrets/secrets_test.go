package secrets

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

// marked finds the secrets of a test's line, which stand between « and ».
var marked = regexp.MustCompile(`«[^»]*»`)

func TestSecretsAreMasked(t *testing.T) {
	for _, line := range []string{
		// After a word for a credential, whatever its shape.
		`fatal: DB_PASSWORD=«hunter2» refused, Bearer «hunter2»`,
		`ERROR: SECRET_KEY=«swordfish» is too short`,
		`ERROR: PGPASSWORD=«a,b;c(d)e» psql failed`,
		`error: password = '«correct horse»' for db01`,
		`error: password = «correct horse battery»`,
		`error: bad passphrase: «correct horse battery»`,
		`error: login with password «swordfish» failed`,
		`error: the password is «swordfish»`,
		`error: password "«it\"s»" refused`,
		`error: password='«never closed` + `»`,
		`error: password=«123456»`,
		`ERROR 401 {"token":"«abc»","user":"alice"}`,
		`ERROR 401 {'api_key': '«letmein»', 'retries': 3}`,
		`ERROR body="{\"clientSecret\":\"«letmein»\"}"`,
		`error: Authorization: «Basic YWxpY2U6eA==»`,
		`error: {'Authorization': '«Basic YTpi»'}`,
		`error: authorization=«Basic YTpi»`,
		`error: Cookie: «a=b; session=c»`,
		`error: X-Api-Key: «letmein»`,
		`error: invalid API key «letmein»`,
		`error: Incorrect API key provided: «sk-proj-Ab3dE9fGh1jK»`,
		`error: invalid token «abc123» for alice`,
		`error: <password>«two words»</password>`,
		`error: :password => "«letmein»"`,
		`error: password=b'«letmein»'`,
		`error: os.environ['HF_TOKEN'] = '«letmein»'`,
		`error: get(auth=«('alice', 'letmein')») failed`,
		`error: Server=db01;Uid=sa;Pwd=«letmein»;Timeout=30`,
		`error: spring.datasource.password=«letmein»`,
		`error: PASSWORD_PROD=«letmein»`,
		`Command '['get', '--token=«hunter2»', '-v']' failed`,
		`Command '['get', '--api-key', '«hunter2»']' failed`,
		`error: get --password «swordfish» --steps 10`,
		`error: -----BEGIN RSA PRIVATE KEY-----« MIIEow»`,

		// In a URL or a login.
		`ERROR: cannot reach https://«alice:hunter2»@example.org/a`,
		`ERROR: cannot reach postgres://«alice:p@ss@word»@db01:5432/runs`,
		`ERROR: cannot reach amqp://«alice:a/b#c?d»@mq01/`,
		`ERROR: cannot reach redis://«:letmein»@cache01`,
		`ERROR: cannot clone https://«letmein»@example.org/a.git`,
		`ERROR: cannot reach https://«a:b»@example.org/?to=me@example.org`,
		`ERROR: cannot reach https://alice:«letme»`,
		`error: dial alice:«letmein»@tcp(db01:3306)/runs`,
		`error: curl -u alice:«letmein» failed`,
		`403 https://b.example.org/in.nc?X-Amz-Expires=3600&X-Amz-Signature=«9f86d081884c7d659a2feaa0c55ad015»&part=2`,
		`403 https://a.example.org/c?sv=2022-11-02&sig=«r7Kq%2Fz9XbT4%3D»`,
		`404 https://hooks.example.org/services/«T0A1B2C3D»/«x9Yk2LmQ7rTz»`,
		`error: GET /v1/runs?access_token=«letmein»&page=2`,

		// By shape, under any name.
		`error: WANDB=«3f9a1c07be5d42e8a6b0» is not valid`,
		`error: LICENCE_SERIAL=«7K2M-9QX4-B8RT»`,
		`error: FOO=«wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»`,
		`error: FOO=«/k7Qz9XbT4mW2pLr8Vc1+Hd5»`,
		`error: FOO=«Tr0ub4dor&3» BAR=1`,
		`error: FOO=«Winter2024!»`,
		`error: FOO=«c2VjcmV0IHZhbHVlMQ==»`,
		`error: app=«550e8400-e29b-41d4-a716-446655440000»`,
		`error: {"x": "«zq9Xk2Lm»"}`,
		`error: signed with: «s3cr3tV4lu3»`,
		`error: fetch --with «zq9Xk2Lm» -k«Zq9Xk2Lm»`,
		`error: mysql -p«hunter2» failed`,
		`error: «AKIAIOSFODNN7EXAMPLE» is not known`,
		`error: «ghp_16C7e42F292c6912E7710c838347Ae178B4a» has expired`,
		`error: «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.dBjftJeZ4CVPmB92K27uhbUJU1p1r» has expired`,
		`job.sh: line 12:  4711 Segmentation fault (core dumped) K=«zq9Xk2Lm» ./ocean «x7Gp2Qw9» in.nc --steps 10 --pass «letmein»`,
	} {
		plain := strings.NewReplacer("«", "", "»", "").Replace(line)
		if got, want := Mask(plain), marked.ReplaceAllLiteralString(line, mask); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestWhatDiagnosisNeedsStays(t *testing.T) {
	for _, line := range []string{
		`error: unexpected token near key=P0-businesscard`,
		"syntax error near unexpected token `fi'",
		`error: token limit exceeded: max_tokens=4096, pad_token_id=50256, token=12`,
		`FATAL: password authentication failed for user "alice"`,
		`error: cannot read password: No such file or directory`,
		`error: /etc/passwd: Permission denied, PWD=/home/alice PASSWORD_FILE=/run/secrets/db`,
		`error: Munge decode failed: Expired credential, pass 2 of 3`,
		`password.c:12: Assertion failed in auth::Token::parse`,
		`error: get --no-password --steps 10`,
		`Fatal error in PMPI_Send: MPI_Send(buf=0x7ffd5c2a3b10, count=1, MPI_DOUBLE_PRECISION, dest=9, comm=0x84000002) failed`,
		`error: segfault at ip=00007f3a9c1b2d4e sp=7ffd5c2a3b10 in libmpi.so.40.30.4`,
		`srun: error: x1000c0s7b0n1: task 3: Killed`,
		`srun: error: b7g2c14x9: tasks 0-3: Terminated`,
		`error: from=r12i3n7 to: frontier01234 via c1-0c0s2n3, host=3f2a1b9c8d7e MASTER_ADDR=b7g2c14x9`,
		`rank 1 with PID 7 on node trainer-7d9f8b6c5d-x2k4p exited on signal 11`,
		`error: peer=fe80::a00:27ff:fe4e:66a1%ib0 gw=10.0.0.1:8080 mac=3c:ec:ef:1a:2b:3c pci=0000:3b:00.0`,
		`error: cannot reach tcp://10.0.0.1:29500, tcp://[::1]:80 or https://b7g2c14x9.example.org:8443/api/v2/runs?page=2`,
		`error: NCCL_SOCKET_IFNAME=enp65s0f1np1 UCX_NET_DEVICES=mlx5_0:1 UCX_TLS=rc_x,sm,cuda_copy`,
		`error: status=IBV_WC_RETRY_EXC_ERR code: CUBLAS_STATUS_NOT_INITIALIZED, 'cudaErrorIllegalAddress'`,
		`error: H5Dwrite failed in 'MPIDI_CH3I_Progress', call=cudaMemcpy2DAsync op=ncclAllReduce solver=pdgstrf io=H5Gopen1`,
		`undefined symbol: _ZN3c104cuda9SetDeviceEi`,
		`error: file=/tmp/tmpa8x3k9z_q/r7Kq9XbT4 lib=/opt/hdf5-1.12.2-q4zk7w2x9j3m5n8p/lib out=ckpt_3f2a1b9c8d7e.pt in=./a9Xk2Lm7`,
		`error: cannot open file:///scratch/x9Yk2LmQ7rTz or 'restart/2024/ocean_0003'`,
		`error: dt=9.9999999999999995e-08 type=4c00080b n=18446744073709551615 grid=1024x1024x64 at=2024-01-02T03:04:05Z mem=128GiB dtype=bfloat16`,
		`WorkNCCL(SeqNum=12, OpType=_ALLGATHER_BASE, NumelIn=1024, NumelOut=8192, Timeout(ms)=600000) ran for 600012 milliseconds`,
		`error: alice@login01 cannot mount 10.0.0.1@o2ib:10.0.0.2@o2ib:/scratch`,
		`job.sh: line 12:  4711 Killed   srun -p gpu -n 64 ./ocean --case gulf2024 in.nml $OPTIONS`,
		`Fehler: Größe=überschritten`, ``,
	} {
		if got := Mask(line); got != line {
			t.Errorf("got  %s\nwant %s", got, line)
		}
	}
}

// A random value can look like a name by chance, the more often the shorter it is.
func TestRandomValuesAreMaskedUnderAnyName(t *testing.T) {
	const lower, digits = "abcdefghijklmnopqrstuvwxyz", "0123456789"
	base62 := lower + strings.ToUpper(lower) + digits
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		alphabet         string
		length, mostKept int // of 10,000
	}{
		{digits + "abcdef", 32, 10}, {base62, 32, 10}, {base62 + "+/", 40, 10}, {base62 + "-_", 43, 10}, {lower + digits, 24, 10},
		{base62, 16, 250}, {base62, 12, 600},
	} {
		kept := 0
		for range 10_000 {
			value := make([]byte, c.length)
			for i := range value {
				value[i] = c.alphabet[random.IntN(len(c.alphabet))]
			}
			if strings.Contains(Mask(fmt.Sprintf("error: FOO=%s refused", value)), string(value[2:])) {
				kept++
			}
		}
		if kept > c.mostKept {
			t.Errorf("%d of 10,000 values of %d characters out of %d were kept", kept, c.length, len(c.alphabet))
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add(`a://b:c@d/e?f=zq9Xk2Lm&g {\"token\":\"h\"} <password>i</password> -pq1w2e3r4 auth=(`)
	f.Fuzz(func(t *testing.T, line string) {
		if got := Mask(line); got != line && !strings.Contains(got, mask) {
			t.Errorf("%q became %q", line, got)
		}
		if got := Mask("password=hunter2 " + line); !strings.HasPrefix(got, "password="+mask) {
			t.Errorf("got %q", got)
		}
	})
}
