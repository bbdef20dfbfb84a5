// A round of usual work with the AWS SDK for Go. The node's address is in AWS_ENDPOINT_URL.
package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
)

var (
	ctx    = context.Background()
	bucket = aws.String("golang")
	client = s3.NewFromConfig(must(config.LoadDefaultConfig(ctx)))
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect(holds bool, what string) {
	if !holds {
		panic("expected that " + what)
	}
}

func hasCode(err error, code string) bool {
	var refusal smithy.APIError
	return errors.As(err, &refusal) && refusal.ErrorCode() == code
}

func put(key *string, text string) *s3.PutObjectInput {
	return &s3.PutObjectInput{Bucket: bucket, Key: key, Body: strings.NewReader(text)}
}

// The SDK checks what it reads against the checksum in the answer.
func read(input s3.GetObjectInput) []byte {
	input.Bucket = bucket
	return must(io.ReadAll(must(client.GetObject(ctx, &input)).Body))
}

func smallObjects() {
	key := aws.String("ünï code/a+b & (c)!.txt")
	must(client.PutObject(ctx, put(key, "first")))
	head := must(client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: bucket, Key: key}))
	expect(!head.LastModified.After(time.Now()), "nothing is modified in the future")

	again := put(key, "other")
	again.IfNoneMatch = aws.String("*")
	_, err := client.PutObject(ctx, again)
	expect(hasCode(err, "PreconditionFailed"), "a second creation fails")
	_, err = client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: key, IfNoneMatch: head.ETag})
	expect(hasCode(err, "NotModified"), "a known object is not sent again")

	enabled := &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled}
	must(client.PutBucketVersioning(ctx, &s3.PutBucketVersioningInput{Bucket: bucket, VersioningConfiguration: enabled}))
	second := put(key, "second")
	second.ChecksumAlgorithm = types.ChecksumAlgorithmSha512
	must(client.PutObject(ctx, second))
	expect(string(read(s3.GetObjectInput{Key: key, VersionId: aws.String("null")})) == "first", "the first version is null")

	link := must(s3.NewPresignClient(client).PresignGetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: key}))
	request := must(http.NewRequest(link.Method, link.URL, nil))
	request.Header = link.SignedHeader
	expect(string(must(io.ReadAll(must(http.DefaultClient.Do(request)).Body))) == "second", "a link reads")
}

func largeObjects() {
	key, large := aws.String("large"), make([]byte, 11<<20)
	must(rand.Read(large))
	must(manager.NewUploader(client).Upload(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, Body: bytes.NewReader(large)}))
	copied := manager.NewWriteAtBuffer(nil)
	must(manager.NewDownloader(client).Download(ctx, copied, &s3.GetObjectInput{Bucket: bucket, Key: key}))
	expect(bytes.Equal(copied.Bytes(), large), "ranges make the whole")
	expect(bytes.Equal(read(s3.GetObjectInput{Key: key, PartNumber: aws.Int32(3)}), large[10<<20:]), "a part reads")
}

// Each page is deleted before the next is asked for.
func emptyBucket() {
	var keys []string
	pages := s3.NewListObjectVersionsPaginator(client, &s3.ListObjectVersionsInput{Bucket: bucket, MaxKeys: aws.Int32(1)})
	for pages.HasMorePages() {
		for _, version := range must(pages.NextPage(ctx)).Versions {
			keys = append(keys, *version.Key)
			doomed := &types.Delete{Objects: []types.ObjectIdentifier{{Key: version.Key, VersionId: version.VersionId}}}
			must(client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: bucket, Delete: doomed}))
		}
	}
	expect(len(keys) == 3 && slices.IsSorted(keys), "each version is listed once")
}

func main() {
	must(client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket}))
	smallObjects()
	largeObjects()
	emptyBucket()
	must(client.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: bucket}))
}
