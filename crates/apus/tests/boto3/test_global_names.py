from bucket_case import STRANGER, BucketCase, client


class GlobalNames(BucketCase):
    def test_another_account_reaches_what_it_is_granted_and_cannot_take_the_name(self):
        stranger = client(STRANGER)
        self.put("closed")
        self.put("shared", GrantRead=f"id={STRANGER[0]}")
        self.assertEqual(self.read("shared", by=stranger), b"bytes")
        with self.refused("AccessDenied"):
            self.read("closed", by=stranger)
        with self.refused("BucketAlreadyExists"):
            stranger.create_bucket(Bucket=self.bucket)
        for key in self.keys():
            self.s3.delete_object(**self.at(key))
        self.s3.delete_bucket(Bucket=self.bucket)
        stranger.create_bucket(Bucket=self.bucket)
