// The part of the Golang filter's C ABI that this library uses. A real filter gets it from Envoy's Go SDK.

#include <stdbool.h>
#include <stdint.h>

typedef struct { char *start; uint64_t length; } Text;
typedef struct { Text plugin; uint64_t config; uint32_t worker; int is_logging; } Request;
typedef struct { Request *request; int is_response; int phase; } Side;
typedef struct { Text plugin; Text encoded; int is_of_route; uint32_t concurrency; } Config;

int envoyGoFilterHttpContinue(Side *, int status);
int envoyGoFilterHttpSendLocalReply(Side *, int code, char *body, int, Text *headers, int, long long grpc, char *details, int);
int envoyGoFilterHttpSendPanicReply(Side *, char *details, int);

int envoyGoFilterHttpCopyHeaders(Side *, Text *strings, char *bytes);
int envoyGoFilterHttpSetHeaderHelper(Side *, char *name, int, char *value, int, int action);
int envoyGoFilterHttpRemoveHeader(Side *, char *name, int);
int envoyGoFilterHttpSetTrailer(Side *, char *name, int, char *value, int, int action);

int envoyGoFilterHttpGetBuffer(Side *, uint64_t buffer, char *copy);
int envoyGoFilterHttpSetBufferHelper(Side *, uint64_t buffer, char *data, int, int action);
int envoyGoFilterHttpAddData(Side *, char *data, int, bool is_streaming);
int envoyGoFilterHttpInjectData(Side *, char *data, int);

int envoyGoFilterHttpClearRouteCache(Request *, bool refresh);
int envoyGoFilterHttpGetStringProperty(Request *, char *path, int, char **value, int *, int *late_answer);
int envoyGoFilterHttpGetDynamicMetadata(Request *, char *space, int, char **value, int *);
int envoyGoFilterHttpSetDynamicMetadata(Request *, char *space, int, char *key, int, char *value, int);
int envoyGoFilterHttpGetStringFilterState(Request *, char *key, int, char **value, int *);
int envoyGoFilterHttpSetStringFilterState(Request *, char *key, int, char *value, int, int type, int span, int sharing);
int envoyGoFilterHttpSetDrainConnectionUponCompletion(Request *);
void envoyGoFilterHttpFinalize(Request *, int reason);

void envoyGoFilterLog(uint32_t level, char *message, int);
